from django.http import JsonResponse
from django.urls import path
from structlog.contextvars import get_contextvars

from . import jobs


def order(request):
    return JsonResponse([get_contextvars()["request_id"], jobs.pack.enqueue(7).pk], safe=False)


urlpatterns = [path("order", order)]

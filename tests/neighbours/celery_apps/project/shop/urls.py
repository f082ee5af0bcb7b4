import structlog
from django.http import JsonResponse
from django.urls import include, path

from . import tasks


def order(request):
    tasks.pack.delay(7)
    return JsonResponse(structlog.contextvars.get_contextvars()["request_id"], safe=False)


urlpatterns = [path("order", order), path("progress/", include("celery_progress.urls"))]

from django.http import HttpResponse
from django.urls import path

from . import jobs


def order(request):
    return HttpResponse(jobs.pack.enqueue(7).pk)


urlpatterns = [path("order", order)]

from django.http import JsonResponse
from django.urls import path

from tests import urls
from tests.testapp.jobs.basics import echo


async def from_async_view(request):
    return JsonResponse({"id": (await echo.aenqueue("async")).pk})


def from_sync_view(request):
    return JsonResponse({"id": echo.enqueue("sync").pk})


urlpatterns = [path("async/", from_async_view), path("sync/", from_sync_view), *urls.urlpatterns]

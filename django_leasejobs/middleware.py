"""Answering probes before anything else in the project can refuse or redirect them."""

from collections.abc import Awaitable, Callable
from typing import Any

from asgiref.sync import iscoroutinefunction, markcoroutinefunction, sync_to_async
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from .monitoring import views

__all__ = ["HealthMiddleware"]


class HealthMiddleware:
    """Serves the monitoring URLs under `prefix`, by any host and scheme. List it first."""

    sync_capable = True
    async_capable = True

    prefix = "/leasejobs/"

    def __init__(self, get_response: Callable[[HttpRequest], Any]) -> None:
        self._get_response = get_response
        under = f"/{self.prefix.strip('/')}".rstrip("/")
        self._views = {
            f"{under}/health": views.health,
            f"{under}/health/live": views.live,
            f"{under}/metrics": views.metrics,
            f"{under}/demand": views.demand,
        }
        self._is_async = iscoroutinefunction(get_response)
        if self._is_async:
            markcoroutinefunction(self)

    def __call__(self, request: HttpRequest) -> HttpResponseBase | Awaitable[HttpResponseBase]:
        view: Callable[[HttpRequest], HttpResponse] | None
        if view := self._views.get(request.path_info.removesuffix("/")):
            return sync_to_async(view)(request) if self._is_async else view(request)
        response: HttpResponseBase | Awaitable[HttpResponseBase] = self._get_response(request)
        return response

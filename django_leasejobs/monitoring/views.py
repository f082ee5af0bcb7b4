"""The views for load balancers and monitors."""

import functools
import hmac
from collections.abc import Callable, Container
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, JsonResponse
from django.utils.cache import add_never_cache_headers

from django_leasejobs import conf
from django_leasejobs.core.logs import logger
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.values.text import read_queues

from . import probes, prometheus
from .demand import read as read_demand
from .health_report import Health, read_checks

__all__ = ["demand", "health", "live", "metrics"]

_View = Callable[[HttpRequest], HttpResponse]
# HAProxy sends OPTIONS by default.
_METHODS = ("GET", "HEAD", "OPTIONS")
_PERMISSION = "django_leasejobs.view_job"
_MAX_LOGGED = 100

# Prometheus waits ten seconds by default.
_metrics = probes.Probe(prometheus.render, deadline=8.0)
_demand = probes.Probe(read_demand)
_logged: set[str] = set()


class _EveryAlias(Container[str]):
    def __contains__(self, alias: object) -> bool:
        return True


def _for_monitors(view: _View) -> _View:
    """Exempt a view from login, CSRF, caching and ATOMIC_REQUESTS."""

    @functools.wraps(view)
    def serve(request: HttpRequest) -> HttpResponse:
        response = view(request) if request.method in _METHODS else HttpResponseNotAllowed(_METHODS)
        add_never_cache_headers(response)
        response["X-Content-Type-Options"] = "nosniff"
        response["Content-Length"] = len(response.content)
        if request.method == "HEAD":
            response.content = b""
        # Django would log each 503 as an error, and mail it to the admins.
        response._has_been_logged = response.status_code == 503  # type: ignore[attr-defined]
        return response

    vars(serve).update(csrf_exempt=True, login_required=False, _non_atomic_requests=_EveryAlias())
    return serve


@_for_monitors
def health(request: HttpRequest) -> HttpResponse:
    """200 while work is getting done, and otherwise 503."""
    try:
        queues = read_queues(request.GET.getlist("queue"))
        checks = read_checks(request.GET.getlist("check"))
    except InvalidOption as error:
        return JsonResponse({"error": str(error)}, status=400)
    report = probes.health()
    queues = probes.queues_meant(queues, report)
    report = report.narrowed(queues, checks)
    for warning in (warnings := probes.warnings(queues, report)):
        _log_once(warning)
    return _respond(request, report, warnings)


@_for_monitors
def live(request: HttpRequest) -> HttpResponse:
    """200 while this process reaches the jobs database, and otherwise 503."""
    return _respond(request, probes.liveness())


@_for_monitors
def metrics(request: HttpRequest) -> HttpResponse:
    """The metrics, in Prometheus's text format."""
    if refusal := _refuse_unless_authorized(request):
        return refusal
    if find_spec("prometheus_client") is None:
        return _text("The metrics need the prometheus extra: pip install prometheus-client.", 501)
    answer = _metrics()
    if isinstance(answer, probes.Unavailable):
        return _text(str(answer), 503)
    return HttpResponse(answer, content_type=prometheus.CONTENT_TYPE)


@_for_monitors
def demand(request: HttpRequest) -> HttpResponse:
    """How much work there is, as JSON for an autoscaler."""
    if refusal := _refuse_unless_authorized(request):
        return refusal
    try:
        queues = read_queues(request.GET.getlist("queue"))
    except InvalidOption as error:
        return JsonResponse({"error": str(error)}, status=400)
    answer = _demand()
    if isinstance(answer, probes.Unavailable):  # Not 0, which would stop every worker.
        return JsonResponse({"error": str(answer)}, status=503)
    warnings = probes.warnings(queues, answer.state.health)
    for warning in warnings:
        _log_once(warning)
    return JsonResponse({**answer.as_json(queues), "warnings": warnings})


def _refuse_unless_authorized(request: HttpRequest) -> HttpResponse | None:
    if _has_token(request) or (
        _has_session(request) and probes.liveness().ok and _is_staff(request)
    ):
        return None
    refusal = _text("Send LEASEJOBS['TOKEN'] as a bearer token, or log in as staff.", 401)
    refusal["WWW-Authenticate"] = "Bearer"
    return refusal


def _log_once(warning: str) -> None:
    """Log the warning, since a monitor without the token must not be told which queues exist."""
    if warning not in _logged and len(_logged) < _MAX_LOGGED:
        _logged.add(warning)
        logger.warning("A health probe asks about a queue that may be misspelled. %s", warning)


def _respond(request: HttpRequest, report: Health, warnings: tuple[str, ...] = ()) -> HttpResponse:
    # Sessions may be stored in the database, so do not read them while it is failing.
    trusted = _has_token(request) or ("database" not in report.failing and _is_staff(request))
    body = report.as_json(details=trusted, warnings=warnings)
    return JsonResponse(body, status=200 if report.ok else 503)


def _text(text: str, status: int) -> HttpResponse:
    return HttpResponse(f"{text}\n", status=status, content_type="text/plain; charset=utf-8")


def _has_token(request: HttpRequest) -> bool:
    token = conf.config().token
    scheme, _, given = request.headers.get("Authorization", "").lstrip().partition(" ")
    if token is None or scheme.lower() != "bearer":
        return False
    # Web servers decode a header's bytes as Latin-1.
    return hmac.compare_digest(given.strip(" \t").encode("latin-1", "replace"), token.encode())


def _has_session(request: HttpRequest) -> bool:
    return settings.SESSION_COOKIE_NAME in request.COOKIES


def _is_staff(request: HttpRequest) -> bool:
    if not _has_session(request) or not apps.is_installed("django.contrib.auth"):
        return False
    try:
        user: Any = request.user if hasattr(request, "user") else _user_of_session(request)
        return bool(getattr(user, "is_staff", False) and user.has_perm(_PERMISSION))
    except Error:
        return False


def _user_of_session(request: HttpRequest) -> object:
    """Load the user here, because HealthMiddleware runs before the authentication middleware."""
    from django.contrib import auth

    if settings.SESSION_ENGINE.endswith("db") and not apps.is_installed("django.contrib.sessions"):
        return None
    key = request.COOKIES[settings.SESSION_COOKIE_NAME]
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(key)
    return auth.get_user(request)

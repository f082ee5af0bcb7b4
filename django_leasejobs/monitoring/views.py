"""The URLs for balancers and monitors."""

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

from . import probes, prometheus
from .health_report import Health, read_checks
from .queue_names import read_queues

__all__ = ["health", "live", "metrics"]

_View = Callable[[HttpRequest], HttpResponse]
# HAProxy asks with OPTIONS unless it is told otherwise.
_METHODS = ("GET", "HEAD", "OPTIONS")
_PERMISSION = "django_leasejobs.view_job"
_MOST_LOGGED = 100

# Prometheus waits ten seconds by default.
_metrics = probes.Probe(prometheus.render, deadline=8.0)
_logged: set[str] = set()


class _EveryAlias(Container[str]):
    def __contains__(self, alias: object) -> bool:
        return True


def _for_monitors(view: _View) -> _View:
    """Keep logins, CSRF, caches and ATOMIC_REQUESTS out of a view's way."""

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
    verdict = probes.health().narrowed(queues, checks)
    for warning in (warnings := probes.warnings(queues, verdict)):
        _log_once(warning)
    return _verdict(request, verdict, warnings)


@_for_monitors
def live(request: HttpRequest) -> HttpResponse:
    """200 while this process reaches the jobs database, and otherwise 503."""
    return _verdict(request, probes.liveness())


@_for_monitors
def metrics(request: HttpRequest) -> HttpResponse:
    """The metrics, in Prometheus's text format."""
    if not (_has_token(request) or (_has_session(request) and _is_live_staff(request))):
        refusal = _text("Send LEASEJOBS['TOKEN'] as a bearer token, or log in as staff.", 401)
        refusal["WWW-Authenticate"] = "Bearer"
        return refusal
    if find_spec("prometheus_client") is None:
        return _text("The metrics need the prometheus extra: pip install prometheus-client.", 501)
    answer = _metrics()
    if isinstance(answer, probes.Unavailable):
        return _text(str(answer), 503)
    return HttpResponse(answer, content_type=prometheus.CONTENT_TYPE)


def _log_once(warning: str) -> None:
    """For monitors without the token, which must not learn which queues there are."""
    if warning not in _logged and len(_logged) < _MOST_LOGGED:
        _logged.add(warning)
        logger.warning("A health probe asks about a queue that may be misspelled. %s", warning)


def _verdict(request: HttpRequest, verdict: Health, warnings: tuple[str, ...] = ()) -> HttpResponse:
    # Sessions are kept in a database, so they are not read while one is failing.
    trusted = _has_token(request) or ("database" not in verdict.failing and _is_staff(request))
    body = verdict.as_json(details=trusted, warnings=warnings)
    return JsonResponse(body, status=200 if verdict.ok else 503)


def _text(text: str, status: int) -> HttpResponse:
    return HttpResponse(f"{text}\n", status=status, content_type="text/plain; charset=utf-8")


def _has_token(request: HttpRequest) -> bool:
    token = conf.config().token
    scheme, _, given = request.headers.get("Authorization", "").lstrip().partition(" ")
    if token is None or scheme.lower() != "bearer":
        return False
    # Servers hand over a header's bytes as Latin-1.
    return hmac.compare_digest(given.strip(" \t").encode("latin-1", "replace"), token.encode())


def _has_session(request: HttpRequest) -> bool:
    return settings.SESSION_COOKIE_NAME in request.COOKIES


def _is_live_staff(request: HttpRequest) -> bool:
    return probes.liveness().ok and _is_staff(request)


def _is_staff(request: HttpRequest) -> bool:
    if not _has_session(request) or not apps.is_installed("django.contrib.auth"):
        return False
    try:
        user: Any = request.user if hasattr(request, "user") else _user_of_session(request)
        return bool(getattr(user, "is_staff", False) and user.has_perm(_PERMISSION))
    except Error:
        return False


def _user_of_session(request: HttpRequest) -> object:
    """HealthMiddleware answers before the session and authentication middleware have run."""
    from django.contrib import auth

    if settings.SESSION_ENGINE.endswith("db") and not apps.is_installed("django.contrib.sessions"):
        return None
    key = request.COOKIES[settings.SESSION_COOKIE_NAME]
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(key)
    return auth.get_user(request)

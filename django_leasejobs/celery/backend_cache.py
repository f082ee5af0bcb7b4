"""Keeping the app's result backend from one job to the next."""

import threading
from typing import Any

from celery import Celery

# These hold no connection of their own, so threads can share one.
_SHAREABLE = ("celery.backends.base", "django_celery_results.")
_by_thread: dict[tuple[Celery, int], Any] = {}


def keep_between_jobs(app: Celery) -> None:
    """Celery keeps a backend in a thread's locals, which a runner clears after each job."""
    if app._backend is not None and app._backend.thread_safe:
        return
    key = app, threading.get_ident()
    backend = _by_thread[key] = app._backend or _by_thread.get(key) or app.backend
    if type(backend).__module__.startswith(_SHAREABLE):
        backend.thread_safe = True
    app._backend = backend

"""For `--as-redis`: our result backend, under a name that begins with "redis"."""

from celery.app.backends import BACKEND_ALIASES


def install():
    BACKEND_ALIASES["redis-in-name"] = "django_leasejobs.celery.result_backend:ResultBackend"

import os

import structlog
from base_settings import *  # noqa: F403
from base_settings import INSTALLED_APPS
from celery.schedules import crontab

INSTALLED_APPS += [
    "celery_progress",
    "django_celery_beat",
    "django_celery_results",
    "django_structlog",
    "post_office",
]
MIDDLEWARE = ["django_structlog.middlewares.RequestMiddleware"]
ROOT_URLCONF = "shop.urls"
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates"}]

CELERY_BROKER_URL = "leasejobs://"
CELERY_RESULT_BACKEND = os.environ.get("RESULTS", "leasejobs://")
CELERY_RESULT_EXTENDED = True
CELERY_TIMEZONE = "Europe/Berlin"
CELERY_BEAT_SCHEDULER = "django_celery_beat.schedulers:DatabaseScheduler"
CELERY_BEAT_SCHEDULE = {
    "Clean up mail": {"task": "post_office.tasks.cleanup_mail", "schedule": crontab(0, 3)},
}

POST_OFFICE = {
    "BACKENDS": {"default": "django.core.mail.backends.locmem.EmailBackend"},
    "CELERY_ENABLED": True,
}
DJANGO_STRUCTLOG_CELERY_ENABLED = True
structlog.configure(
    processors=[
        structlog.contextvars.merge_contextvars,
        structlog.processors.JSONRenderer(default=str),
    ],
    logger_factory=structlog.WriteLoggerFactory(),
)

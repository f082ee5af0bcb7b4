"""A project whose TASKS use the backend. The other tests' settings have no TASKS."""

from django.test import override_settings

from django_leasejobs.backend import api

BACKEND = "django_leasejobs.backend.LeaseJobsBackend"
TASKS = {
    "default": {"BACKEND": BACKEND, "QUEUES": ["default", "mail"]},
    "patient": {"BACKEND": BACKEND, "OPTIONS": {"MAX_ATTEMPTS": 3, "BACKOFF": 60}},
}
IMMEDIATE = f"{api.Task.__module__.removesuffix('.base')}.backends.immediate.ImmediateBackend"

with override_settings(TASKS=TASKS):
    from tests.testapp import tasks

__all__ = ["BACKEND", "IMMEDIATE", "TASKS", "tasks"]

"""What Celery's beat would send: the entries of `beat_schedule`, and its own daily cleanup."""

from typing import Any

from celery import Celery
from celery.schedules import crontab

from django_leasejobs.celery.app import has_other_backend

CLEANUP = "celery.backend_cleanup"


def entries_of(app: Celery) -> dict[str, Any]:
    """The entries by name. They are as the project wrote them, and have not been checked."""
    entries: dict[str, Any] = {}
    if has_other_backend(app) and app.conf.result_expires and not app.backend.supports_autoexpire:
        options = {"expires": 12 * 3600}
        entries[CLEANUP] = {"task": CLEANUP, "schedule": crontab("0", "4"), "options": options}
    return entries | dict(app.conf.beat_schedule or {})

"""The admin pages. They are on the default admin site, and `register` adds them to others."""

from django.contrib import admin

from django_leasejobs.models import Batch, DeadLetter, Job, Queue, Schedule, Worker

from .batches import BatchAdmin
from .dead_letters import DeadLetterAdmin
from .jobs import JobAdmin
from .overview import QueueAdmin
from .schedules import ScheduleAdmin
from .workers import WorkerAdmin

__all__ = ["register"]


def register(site: admin.AdminSite) -> None:
    """Add the pages to an admin site. A model that the site has already is left as it is."""
    for model, model_admin in (
        (Queue, QueueAdmin),
        (DeadLetter, DeadLetterAdmin),
        (Job, JobAdmin),
        (Schedule, ScheduleAdmin),
        (Batch, BatchAdmin),
        (Worker, WorkerAdmin),
    ):
        if not site.is_registered(model):
            site.register(model, model_admin)


register(admin.site)

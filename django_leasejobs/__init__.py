"""Background jobs for Django, leased from the project's own database."""

from .batches import batch
from .core.handlers import Bound, Handler, job
from .core.running_job import CurrentJob, current_job
from .core.transactions import once
from .exceptions import GiveUp, Snooze
from .schedules import schedule

__all__ = [
    "Bound",
    "CurrentJob",
    "GiveUp",
    "Handler",
    "Snooze",
    "batch",
    "current_job",
    "job",
    "once",
    "schedule",
]

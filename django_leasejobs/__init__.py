"""Background jobs for Django, leased from the project's own database."""

from .batches import batch
from .context import CurrentJob, current_job
from .effects import once
from .exceptions import GiveUp, Snooze
from .handlers import Bound, Handler, job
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

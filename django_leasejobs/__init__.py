"""Background jobs for Django, leased from the project's own database."""

from .context import CurrentJob, current_job
from .effects import once
from .exceptions import GiveUp, Snooze
from .handlers import Bound, Handler, job

__all__ = [
    "Bound",
    "CurrentJob",
    "GiveUp",
    "Handler",
    "Snooze",
    "current_job",
    "job",
    "once",
]

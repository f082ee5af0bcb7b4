"""Background jobs for Django, leased from the project's own database."""

from .backend.source import TaskSource
from .batches import batch
from .celery.source import CelerySource
from .core import registry
from .core.commands import command
from .core.current_job import CurrentJob, current_job
from .core.handlers import Bound, Handler, job
from .core.once import once
from .core.runner_hooks import on_runner_end, on_runner_start
from .exceptions import GiveUp, Retry, Snooze
from .schedules import schedule

__all__ = [
    "Bound",
    "CurrentJob",
    "GiveUp",
    "Handler",
    "Retry",
    "Snooze",
    "batch",
    "command",
    "current_job",
    "job",
    "on_runner_end",
    "on_runner_start",
    "once",
    "schedule",
]

registry.sources.extend([TaskSource(), CelerySource()])

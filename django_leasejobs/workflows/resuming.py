"""Beginning an attempt of a job that has records. They are read once."""

from collections.abc import Callable
from functools import partial

from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.store import steps

from .journal import Journal
from .starting_over import START_OVER
from .undoing import undo_all


def resume(job: RunningJob, stage: str) -> Callable[[], object] | None:
    """Give the job its journal. Return a call to make in place of the handler's, if any."""
    job.workflow = journal = Journal(job, stage, steps.load(job.claim.id))
    if started_over := journal.records.get(START_OVER):
        job.key_prefix = f"{started_over.attempts}:"
    return partial(undo_all, journal) if stage == "undoing" else None

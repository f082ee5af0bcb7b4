"""The state of a Celery task's attempt, which the transport and the result backend look at."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from celery import Task
from celery.app.task import Context

from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.store.claim import Lease

from .new_jobs import NewJob

current_attempt: ContextVar["Attempt | None"] = ContextVar("leasejobs_celery_attempt", default=None)
# The failed attempt that is being reported. A replay of its job voids what is stored meanwhile.
failure_cause: ContextVar[Lease | None] = ContextVar("leasejobs_celery_failure", default=None)


class Attempt:
    # The message of `self.retry()`, which becomes this job's next attempt.
    retry: NewJob | None = None
    # What sends the signature of `self.replace()`, once the task has unwound.
    replacement: Callable[[], object] | None = None
    # Whether it has sent another task under its own id, which takes its place in a canvas.
    handed_on = False
    # The chords that `add_to_chord` has added a member to, which is not enqueued yet.
    additions: tuple[str, ...] = ()
    # Whether the transaction that ends the attempt is open: see `endings`.
    ending = False

    def __init__(self, job: RunningJob, task: Task, request: Context) -> None:
        self.job, self.task, self.request = job, task, request


@contextmanager
def reporting_failure(cause: Lease | None) -> Iterator[None]:
    token = failure_cause.set(cause)
    try:
        yield
    finally:
        failure_cause.reset(token)

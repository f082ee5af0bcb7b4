"""Built-in middleware, which needs no setting. It watches attempts, and cannot change them."""

from contextlib import AbstractContextManager
from typing import Protocol

from .meta import Meta
from .running_job import RunningJob


class Observer(Protocol):
    """It runs outside the project's middleware. A worker that lacks it still runs the job."""

    def is_on(self) -> bool:
        """Whether this process has set it up. Each enqueue and each attempt asks."""

    def capture(self) -> Meta:
        """At enqueue: entries for the job's `meta`."""

    def around(self, job: RunningJob) -> AbstractContextManager[object]:
        """Enclose an attempt. It raises nothing: at its end, see `job.outcome` and `job.error`."""


#: The first is the outermost.
registered: list[Observer] = []


def active() -> list[Observer]:
    return [observer for observer in registered if observer.is_on()]

"""Built-in middleware, which needs no setting. It watches attempts, and cannot change them."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

from django_leasejobs.store.claim import Claim
from django_leasejobs.store.outcomes import Failed

from . import logs
from .meta import Meta
from .running_job import RunningJob

# The seconds that an observer has to send what it holds, when its process ends.
FLUSH_WITHIN = 2.0


class Observer:
    """An observer runs outside the project's middleware. A worker without it still runs the job."""

    #: The name of a module. The observer is off until the project has imported that module.
    library = "django"

    def is_on(self) -> bool:
        """Whether this process has set it up. Each enqueue and each attempt asks."""
        raise NotImplementedError

    def capture(self) -> Meta:
        """At enqueue: entries for the job's `meta`."""
        return {}

    def around(self, job: RunningJob) -> AbstractContextManager[object]:
        """Enclose an attempt. It raises nothing: at its end, see `job.outcome` and `job.error`."""
        return nullcontext()

    def failed(self, claim: Claim, outcome: Failed, error: BaseException) -> None:
        """Before a failure is logged: in its runner, or in the project process if that has died."""

    def untraced(self) -> AbstractContextManager[object]:
        """Enclose the worker's own work, such as its polling."""
        return nullcontext()

    def flush(self) -> None:
        """Send what is buffered. A forked process runs no exit handlers, which would do that."""


#: The first is the outermost.
registered: list[Observer] = []


def active() -> list[Observer]:
    found = []
    for observer in registered:  # Each job asks, and a comprehension would cost a call.
        if observer.library in sys.modules and observer.is_on():
            found.append(observer)
    return found


def report_failure(claim: Claim, outcome: Failed, error: BaseException) -> None:
    for observer in active():
        with _errors_logged(observer):
            observer.failed(claim, outcome, error)


@contextmanager
def untraced() -> Iterator[None]:
    with ExitStack() as stack:
        for observer in active():
            with _errors_logged(observer):
                stack.enter_context(observer.untraced())
        yield


def flush() -> None:
    for observer in active():
        with _errors_logged(observer):
            observer.flush()


@contextmanager
def _errors_logged(observer: Observer) -> Iterator[None]:
    try:
        yield
    except Exception:
        logs.logger.exception("%s has failed, and the worker goes on.", type(observer).__name__)

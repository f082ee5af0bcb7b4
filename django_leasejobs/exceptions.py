"""Exceptions that a handler raises to control its job, and those that this package raises."""

from .values.durations import Duration, describe, to_seconds
from .values.errors import InvalidOption
from .values.retry_after import read_delay

__all__ = [
    "ChildFailed",
    "EventTimeout",
    "GiveUp",
    "InvalidArguments",
    "InvalidOption",
    "JobFailed",
    "JobLost",
    "JobTimeout",
    "MembersPruned",
    "Retry",
    "RollBack",
    "Snooze",
    "StepFailed",
    "WorkflowChanged",
    "WorkflowError",
]


class Snooze(Exception):
    """Raise in a handler to run the job again after `seconds`, without using up an attempt."""

    def __init__(self, seconds: Duration) -> None:
        self.seconds = to_seconds(seconds, "Snooze")
        super().__init__(self.seconds)


class Retry(Exception):
    """Raise in a handler to fail this attempt, and to run the next one after `delay`.

    `delay` is a duration, or the text of a Retry-After header. With None, `backoff` decides.
    """

    delay: float | None = None

    def __init__(self, delay: Duration | str | None = None) -> None:
        self.delay = read_delay(delay)
        super().__init__(self.delay)

    def __str__(self) -> str:
        if self.delay is None:
            return "The handler asked for another attempt."
        return f"The handler asked for another attempt in {describe(self.delay)}."


class GiveUp(Exception):
    """Raise in a handler to dead-letter the job at once."""


class InvalidArguments(TypeError, ValueError):
    """The arguments do not fit the handler's signature, or cannot be stored."""


class JobTimeout(Exception):
    """Recorded for an attempt that ran longer than its timeout."""


class JobLost(Exception):
    """Recorded for an attempt whose process died or whose lease was lost."""


class JobFailed(Exception):
    """A job's result was asked for, and the job has none. `error` is a dead job's last error."""

    def __init__(self, text: str, job_id: int = 0, state: str = "dead", error: str = "") -> None:
        super().__init__(text)
        self.job_id, self.state, self.error = job_id, state, error


class MembersPruned(LookupError):
    """A batch cannot give all its results, because some of its members are no longer stored."""


class RollBack(Exception):
    """Raise in a workflow to undo its steps, the latest first, and to end the job as cancelled."""


class StepFailed(Exception):
    """A step has no attempts left. It is the same on every replay, so it has no live exception.

    `step` names the step, `exception` is the dotted path of its error's class, `error` its text.
    """

    def __init__(self, text: str, step: str = "", exception: str = "", error: str = "") -> None:
        super().__init__(text)
        self.step, self.exception, self.error = step, exception, error


class EventTimeout(TimeoutError):
    """The `event` of a `wait_for` was not sent in time."""

    event = ""


class ChildFailed(JobFailed):
    """A child of a `gather` is dead or cancelled."""


class WorkflowError(GiveUp, RuntimeError):
    """A workflow did what no retry can mend, such as waiting inside a transaction."""


class WorkflowChanged(WorkflowError):
    """A replay does not fit the records: the code has changed, or is not deterministic."""

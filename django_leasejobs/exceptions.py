"""Exceptions that a handler raises to control its job, and those that this package raises."""

from .values.durations import Duration, describe, to_seconds
from .values.errors import InvalidOption
from .values.retry_after import read_delay

__all__ = [
    "GiveUp",
    "InvalidArguments",
    "InvalidOption",
    "JobFailed",
    "JobLost",
    "JobTimeout",
    "MembersPruned",
    "Retry",
    "Snooze",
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

"""What a handler raises to steer its job, and what the package raises at its callers."""

from .values.durations import Duration, to_seconds
from .values.errors import InvalidOption

__all__ = ["GiveUp", "InvalidArguments", "InvalidOption", "JobLost", "JobTimeout", "Snooze"]


class Snooze(Exception):
    """Raise in a handler to run the job again after `seconds`, at the cost of no attempt."""

    def __init__(self, seconds: Duration) -> None:
        self.seconds = to_seconds(seconds, "Snooze")
        super().__init__(self.seconds)


class GiveUp(Exception):
    """Raise in a handler to dead-letter the job at once."""


class InvalidArguments(TypeError, ValueError):
    """The arguments do not fit the handler's signature, or cannot be stored."""


class JobTimeout(Exception):
    """The failure of a job that overran its timeout."""


class JobLost(Exception):
    """The failure of a job whose process died under it."""

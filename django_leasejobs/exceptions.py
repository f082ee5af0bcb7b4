"""Exceptions that a handler raises to control its job, and those that this package raises."""

from .values.durations import Duration, to_seconds
from .values.errors import InvalidOption

__all__ = ["GiveUp", "InvalidArguments", "InvalidOption", "JobLost", "JobTimeout", "Snooze"]


class Snooze(Exception):
    """Raise in a handler to run the job again after `seconds`, without using up an attempt."""

    def __init__(self, seconds: Duration) -> None:
        self.seconds = to_seconds(seconds, "Snooze")
        super().__init__(self.seconds)


class GiveUp(Exception):
    """Raise in a handler to dead-letter the job at once."""


class InvalidArguments(TypeError, ValueError):
    """The arguments do not fit the handler's signature, or cannot be stored."""


class JobTimeout(Exception):
    """Recorded for an attempt that ran longer than its timeout."""


class JobLost(Exception):
    """Recorded for an attempt whose process died or whose lease was lost."""

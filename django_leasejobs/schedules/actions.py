"""What an operator can do with a schedule."""

from collections.abc import Iterable
from datetime import datetime

from django_leasejobs.models import Schedule


def pause(schedules: Schedule | Iterable[Schedule]) -> int:
    """Stop firing until `resume`, across deploys. Return how many were not paused before."""
    raise NotImplementedError


def resume(schedules: Schedule | Iterable[Schedule]) -> int:
    """Fire again from now on. The paused span is recorded as skipped. Return how many changed."""
    raise NotImplementedError


def run_now(schedules: Schedule | Iterable[Schedule]) -> int:
    """Add a job for each, paused or not. If one is broken, raise InvalidOption and add none."""
    raise NotImplementedError


def backfill(schedule: Schedule, start: datetime, end: datetime) -> int:
    """Add a job for each past occurrence from `start` to `end`, inclusive, that never had one.

    Returns how many. A bad or overlong range, or a broken schedule, raises InvalidOption.
    """
    raise NotImplementedError


def upcoming(schedule: Schedule, count: int = 5) -> list[datetime]:
    """The next occurrences, in the schedule's zone. Empty if its times cannot be read."""
    raise NotImplementedError

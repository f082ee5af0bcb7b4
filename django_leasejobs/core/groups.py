"""Opening an exception group, such as the one that `asyncio.TaskGroup` raises."""

from asyncio import CancelledError
from collections.abc import Iterator

from django_leasejobs.db.errors import is_outage
from django_leasejobs.exceptions import GiveUp, Snooze

from .running_job import Stopped


def deciding_error(error: BaseException) -> BaseException:
    """The exception in a group that decides the attempt's outcome. Any other is its own.

    GiveUp comes first, then a failure, an outage, the longest Snooze, and last a cancellation.
    So nothing that is free can hide a failure. Among equals, the first one decides.
    """
    return min(_leaves(error), key=_rank) if isinstance(error, BaseExceptionGroup) else error


def _rank(error: BaseException) -> tuple[int, float]:
    if isinstance(error, GiveUp):
        return 0, 0
    if isinstance(error, Snooze):
        return 3, -getattr(error, "seconds", 0.0)
    if isinstance(error, Stopped):
        return 4, 0
    if isinstance(error, CancelledError):
        return 5, 0
    return (2 if is_outage(error) else 1), 0


def _leaves(group: BaseException) -> Iterator[BaseException]:
    pending, seen = [group], set()
    while pending:
        if id(error := pending.pop()) in seen:
            continue
        seen.add(id(error))
        if isinstance(error, BaseExceptionGroup) and not isinstance(error, GiveUp | Snooze):
            pending += reversed(error.exceptions)
        else:
            yield error

"""Opening an exception group, such as the one that `asyncio.TaskGroup` raises."""

from asyncio import CancelledError
from collections.abc import Iterator
from enum import IntEnum, auto
from functools import partial

from django_leasejobs.db.errors import is_outage
from django_leasejobs.exceptions import GiveUp, Retry, RollBack, Snooze

from . import retry_rules
from .options import Options
from .running_job import Stopped

_NO_RULES = Options()


class _Rank(IntEnum):
    GIVE_UP = auto()
    FINAL_ERROR = auto()
    ERROR = auto()
    RETRY = auto()
    OUTAGE = auto()
    SNOOZE = auto()
    STOPPED = auto()
    CANCELLED = auto()


def deciding_error(error: BaseException, options: Options = _NO_RULES) -> BaseException:
    """The exception in a group that decides the attempt's outcome. Without a group, `error`.

    GiveUp or RollBack comes first, then an error that the handler does not retry, any other error,
    Retry, an outage, the longest Snooze, and last a cancellation. So an exception that costs no
    attempt cannot hide a failure. Among equals, the first one decides.
    """
    if not isinstance(error, BaseExceptionGroup):
        return error
    return min(_leaves(error), key=partial(_rank, options=options))


def gives_up(leaf: BaseException, options: Options) -> bool:
    """Whether this exception makes the job dead at once. An outage never does."""
    if isinstance(leaf, GiveUp):
        return True
    if isinstance(leaf, Retry | Snooze | Stopped) or is_outage(leaf):
        return False
    return retry_rules.is_final(leaf, options.retry_on, options.give_up_on)


def requested_delay(error: BaseException) -> float | None:
    """The longest delay that a Retry asks for. It holds whatever else has failed beside it."""
    delays = (leaf.delay for leaf in _leaves(error) if isinstance(leaf, Retry))
    return max((delay for delay in delays if delay is not None), default=None)


def _rank(error: BaseException, options: Options) -> tuple[_Rank, float]:
    """The lowest decides. Within a rank, the longest delay does."""
    if isinstance(error, GiveUp | RollBack):
        return _Rank.GIVE_UP, 0
    if isinstance(error, Retry):
        return _Rank.RETRY, -(error.delay or 0.0)
    if isinstance(error, Snooze):
        return _Rank.SNOOZE, -getattr(error, "seconds", 0.0)
    if isinstance(error, Stopped):
        return _Rank.STOPPED, 0
    if isinstance(error, CancelledError):
        return _Rank.CANCELLED, 0
    if is_outage(error):
        return _Rank.OUTAGE, 0
    return _Rank.FINAL_ERROR if gives_up(error, options) else _Rank.ERROR, 0


def _leaves(group: BaseException) -> Iterator[BaseException]:
    pending, seen = [group], set()
    while pending:
        if id(error := pending.pop()) in seen:
            continue
        seen.add(id(error))
        if isinstance(error, BaseExceptionGroup) and not isinstance(error, GiveUp | Retry | Snooze):
            pending += reversed(error.exceptions)
        else:
            yield error

"""The occurrences of a cron expression or an interval, in UTC. This uses no database or clock."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from django.conf import settings

from django_leasejobs import cron as crons
from django_leasejobs.values.durations import to_seconds

TICK = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Cron occurrences must be counted one by one, so counting stops here.
_MAX_COUNTED = 1000

# Cached, because thousands of rows may share an expression and be due together.
_next = lru_cache(maxsize=4096)(crons.next_occurrence)


class Timing(NamedTuple):
    """When a schedule recurs. The methods raise ValueError if the cron expression is invalid."""

    cron: str
    every: float | None
    timezone: str

    @classmethod
    def of(cls, row: Any) -> "Timing":
        """Read the timing of a row that may not have been validated. Raises ValueError."""
        if bool(row.cron) == (row.every is not None):
            raise ValueError("A schedule needs either cron or every, and not both.")
        every = None if row.cron else to_seconds(row.every, "every", least=1)
        return cls(row.cron, every, str(crons.get_zone(row.timezone or settings.TIME_ZONE)))

    def after(self, moment: datetime) -> datetime:
        """The first occurrence strictly after `moment`."""
        if self.every is None:
            return _next(self.cron, self.timezone, moment)
        return self.latest(moment) + timedelta(seconds=self.every)

    def latest(self, moment: datetime) -> datetime:
        """The last occurrence at or before `moment`."""
        if self.every is None:
            return crons.previous_occurrence(self.cron, self.timezone, moment)
        return moment - (moment - _EPOCH) % timedelta(seconds=self.every)

    def between(self, start: datetime, end: datetime) -> Iterator[datetime]:
        """The occurrences from `start` to `end`, inclusive."""
        moment = start - TICK
        while (moment := self.after(moment)) <= end:
            yield moment

    def count_between(self, first: datetime, last: datetime) -> int | None:
        """Count the occurrences from `first` to `last`. Return None if there are too many."""
        if self.every is not None:
            return (last - first) // timedelta(seconds=self.every) + 1
        count = sum(1 for _ in islice(self.between(first, last), _MAX_COUNTED + 1))
        return count if count <= _MAX_COUNTED else None

    def start_of_last(self, count: int, first: datetime, last: datetime) -> datetime:
        """The earliest of the last `count` occurrences from `first` to `last`."""
        # No cron expression is due more often than once a minute.
        step = timedelta(seconds=self.every or 60)
        if (last - first) // step < count:
            return first
        if self.every is not None:
            return last - (count - 1) * step
        for _ in range(count - 1):
            if last <= first:
                break
            last = self.latest(last - TICK)
        return last

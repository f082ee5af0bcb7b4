"""How much room limits have, and since when. Instants are seconds since the epoch."""

import math
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from django_leasejobs.core import registry
from django_leasejobs.core.options import Options, Rate
from django_leasejobs.store import due_jobs
from django_leasejobs.values.waits import LINE, TURN

MAX_ENDED = 1000
_MAX_STARTS = 20_000
# If this process does not know a handler, its limit has room only while nothing counts against it.
_STRICTEST = Options(max_running=1, rate=Rate(1, 366 * 86400.0))

# The start and the end of the time in which an attempt counted against a limit.
Span = tuple[float, float]


def full_until(spans: Collection[Span], most: int) -> float:
    """The last end of a span at which `most` spans overlapped, or 0 if they never did."""
    starts, ends = sorted(start for start, _ in spans), sorted(end for _, end in spans)
    for end in reversed(ends):
        if end < math.inf and bisect_left(starts, end) - bisect_left(ends, end) >= most:
            return end
    return 0.0


class LimitRoom:
    """The limits as this process's code declares them. Their use is read when first needed."""

    def __init__(self) -> None:
        self._options: dict[str, Options] = {TURN: Options()}
        self._room: dict[str, int] = {LINE: 0}

    def room(self, keys: Collection[str]) -> dict[str, int]:
        """How many more jobs may start under each limit key. Full limits are left out."""
        new = {key: self._options_of(key) for key in keys if key not in self._room}
        periods = {key: options.rate.seconds for key, options in new.items() if options.rate}
        started = due_jobs.count_starts(periods) if periods else {}
        for key, options in new.items():
            room = sys.maxsize
            if options.max_running:
                room = options.max_running - len(self._running.get(key, ()))
            if options.rate:
                room = min(room, options.rate.starts - started[key])
            self._room[key] = room
        return {key: self._room[key] for key in keys if self._room[key] > 0}

    def since(self, keys: Collection[str]) -> dict[str, float]:
        """When each of these limits, which have room, was last full. 0 if no record shows that.

        A busy limit has room for a moment between two jobs. The wait before that is not age.
        """
        starts = defaultdict(list)
        rated = [key for key in keys if self._options_of(key).rate]
        for key, start in due_jobs.starts(rated, _MAX_STARTS) if rated else ():
            starts[key].append(start)
        return {key: max(self._ends_of_full(key, starts[key]), default=0.0) for key in keys}

    def _ends_of_full(self, key: str, starts: list[float]) -> Iterator[float]:
        options = self._options_of(key)
        attempts = [*self._ended.get(key, ()), *self._running.get(key, ())]
        if options.max_running:
            yield full_until(attempts, options.max_running)
        if (rate := options.rate) and options is not _STRICTEST:
            # Starts are pruned soon after they stop counting, and then only the jobs show them.
            for record in (starts, [start for start, _ in attempts]):
                yield full_until([(start, start + rate.seconds) for start in record], rate.starts)

    def _options_of(self, key: str) -> Options:
        name, _, _value = key.partition(" ")
        if name not in self._options:
            handler = registry.find_quietly(name)
            self._options[name] = handler.options if handler else _STRICTEST
        return self._options[name]

    @cached_property
    def _running(self) -> dict[str, list[Span]]:
        spans = defaultdict(list)
        for key, start in due_jobs.limited_leases():
            spans[key].append((start or 0.0, math.inf))
        return spans

    @cached_property
    def _ended(self) -> dict[str, list[Span]]:
        spans = defaultdict(list)
        for key, start, end in due_jobs.ended_attempts(MAX_ENDED):
            spans[key].append((start, end))
        return spans

"""How many jobs a worker runs at once while it is short of connections, descriptors or threads."""

import math

from django_leasejobs.core import logs

from .supervisor import Supervisor

# After a shortage the limit stays for this long, and then rises by half at each step.
_HOLD, _STEP = 5.0, 1.0
# With one job at a time there is nothing left to lower, so the worker waits between tries.
_PAUSE = 0.5
# A shortage that returns sooner than this is the same one, and is not logged again.
_QUIET_FOR = 3600.0


def shares(limit: int, runners: int) -> list[int]:
    """The limit, divided among the runners as evenly as it can be."""
    return [limit // runners + (number < limit % runners) for number in range(runners)]


class Throttle:
    def __init__(self, concurrency: int, processes: int) -> None:
        self._concurrency = concurrency
        self.limit = self._threads = concurrency * processes
        self.paused_until = 0.0
        self.connection_limit: int | None = None
        # While there is a shortage: when to raise the limit.
        self._raise_at = math.inf
        self._lowered_at = 0.0
        self._seen_at: dict[str, float] = {}

    @property
    def one_at_a_time(self) -> bool:
        return self.limit == 1 and self._raise_at < math.inf

    def scaled(self, slots: int) -> int:
        """A loop's slots, lowered in the same proportion as the threads."""
        return math.ceil(slots * self.limit / self._threads)

    def lower(self, lacks: str, began: float, now: float, *, again: bool = False) -> None:
        """A job that started at `began` met a shortage. `again`: that job keeps meeting one."""
        if now - self._seen_at.get(lacks, -math.inf) > _QUIET_FOR:
            logs.logger.warning(
                "The worker has run out of %s, so it takes fewer jobs at once while that lasts. "
                "The jobs that met the shortage run again at no cost. "
                "Lower --concurrency, or raise the limit.",
                lacks,
            )
        self._seen_at[lacks], self._raise_at = now, now + _HOLD
        if began >= self._lowered_at:  # An earlier start says nothing about the present limit.
            if self.limit == 1:
                self.paused_until = now + _PAUSE
            self.limit, self._lowered_at = 1 if again else max(self.limit // 2, 1), now

    def apply(self, runners: list[Supervisor], now: float) -> None:
        """Take in the shortages that the runners have reported, and tell each its limit."""
        for runner in runners:
            while runner.shortages:
                lacks, began, again = runner.shortages.pop()
                self.lower(lacks, began, now, again=again)
        if not self._seen_at:
            return
        self.raise_if_due(now)
        alone = self.one_at_a_time and sum(runner.jobs.load for runner in runners) <= 1
        shared = [runner for runner in runners if runner.shared and not runner.retired]
        threads = dict(zip(shared, shares(self.limit, len(shared)), strict=True))
        for runner in runners:
            most = self._concurrency if runner.shared else 1
            runner.limit(min(threads.get(runner, 1), most), self.connection_limit, alone=alone)

    def raise_if_due(self, now: float) -> None:
        if now >= self._raise_at:
            self.limit = min(self.limit + max(self.limit // 2, 1), self._threads)
            self._raise_at = now + _STEP if self.limit < self._threads else math.inf

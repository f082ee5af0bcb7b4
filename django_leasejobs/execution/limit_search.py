"""Which of a queue's limits to ask for jobs next."""

import math
import time
from collections.abc import Mapping

from django_leasejobs.store import waiting_limits as store
from django_leasejobs.store.waiting_limits import WaitingLimit

from .job_source import pause_after

# For so long, a page with all the queue's limits serves again when one of them frees a slot.
_TRUSTED_FOR = 0.05
# A rate that allows its next start later than this is left to the sweep.
_SOON = 60.0
_MAX_EXPECTED = 2000


class LimitSearch:
    """A sweep over the limits, a page at a time, finds every one that has room.

    Usually one page holds them all. A longer sweep pauses to stay cheap, so the limits that are
    likely to have room do not wait for it: those in which this worker has ended a job, those whose
    rate allows a start again, and those of the jobs that became due last.
    """

    def __init__(self, queue: str, page_size: int) -> None:
        self.due = 0.0
        self.is_long = False
        self._queue, self._page_size = queue, page_size
        # Where the sweep goes on and when, and when the one after it begins.
        self._after, self._page_due, self._next_sweep = "", 0.0, math.inf
        self._has_swept = False
        self._page: list[WaitingLimit] = []
        self._trusted_until = 0.0
        # Limits, each with the time from which it is likely to have room.
        self._expected: dict[str, float] = {}
        self._latest_due = self._latest_allowed = 0.0
        # When the present step began, and which of the two it reads.
        self._began, self._reads_page, self._reads_latest = 0.0, False, False

    def wake(self, limit_key: str | None) -> None:
        """That limit has freed a slot. Without one, any limit may have room."""
        self.due = 0.0
        if limit_key:
            self._expect(limit_key, 0.0)
        else:
            self._latest_due, self._next_sweep, self._trusted_until = self._latest_allowed, 0.0, 0.0
            self._schedule()

    def next_limits(self) -> tuple[list[WaitingLimit], list[WaitingLimit]]:
        """The sweep's page if that is due, and other likely limits. Then call `asked`."""
        now = self._began = time.monotonic()
        self._reads_latest = self.is_long and now >= self._latest_due
        self._reads_page = not self.is_long or (now >= self._page_due and not self._reads_latest)
        if not self.is_long:
            self._next_sweep = math.inf
            freed = {key for key, at in self._expected.items() if not at}
            if not (freed and now < self._trusted_until and freed <= {x.key for x in self._page}):
                self._read_page()
            self._expected.clear()
            return self._page, []
        likely = [key for key, at in self._expected.items() if at <= now][: self._page_size]
        for key in likely:
            del self._expected[key]
        if self._reads_latest:
            likely += store.latest_keys(self._queue, self._page_size)
        page = self._read_page() if self._reads_page else []
        others = set(likely).difference(limit.key for limit in page)
        return page, store.named(self._queue, others) if others else []

    def asked(self, waits: Mapping[str, float], *, found_jobs: bool, left_jobs: bool) -> None:
        """`waits` has the seconds until some of those limits have room."""
        now = time.monotonic()
        rest_until = self._began + pause_after(now - self._began)
        if left_jobs:
            self._next_sweep = 0.0
        for key, seconds in waits.items():
            self._expect(key, now + seconds)
        if self._reads_latest:
            self._latest_due, self._latest_allowed = math.inf, rest_until
        if self._reads_page and len(self._page) == self._page_size:
            self._after, self.is_long = self._page[-1].key, True
            self._page_due = rest_until if self._has_swept and not found_jobs else 0.0
        elif self._reads_page:
            self._after, self.is_long, self._has_swept = "", bool(self._after), True
        self._schedule()

    def _read_page(self) -> list[WaitingLimit]:
        if not self._after:
            self._next_sweep = math.inf
        self._page = store.page(self._queue, self._after, self._page_size)
        self._trusted_until = self._began + _TRUSTED_FOR
        return self._page

    def _expect(self, key: str, at: float) -> None:
        if at < time.monotonic() + _SOON and len(self._expected) < _MAX_EXPECTED:
            self._expected[key] = at
        else:
            self._next_sweep = min(self._next_sweep, at)

    def _schedule(self) -> None:
        if not self._after:
            self._page_due = self._next_sweep
        latest = self._latest_due if self.is_long else math.inf
        self.due = min(self._page_due, latest, *self._expected.values())

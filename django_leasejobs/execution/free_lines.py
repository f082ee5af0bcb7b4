"""Finding the lines that no job holds, and giving each to its first job."""

import math
import time

from django_leasejobs.store import lines
from django_leasejobs.store.claim import Claim, ClaimingWorker

from .job_source import Capacity, FindOptions, JobSource, pause_after


class FreeLines(JobSource):
    """It claims nothing, but moves jobs to where other sources find them, in every queue.

    A line whose job this worker has ended moves at once. A sweep over all lines finds the rest.
    """

    page_size = 500

    def __init__(self, worker: ClaimingWorker, queue: str, find_options: FindOptions) -> None:
        super().__init__(worker, queue, find_options)
        self._after, self._page_due = "", math.inf
        self._freed: set[str] = set()
        self._places: list[tuple[str, str]] = []

    def wake(self, limit_key: str | None) -> None:
        """`limit_key` is a line that may be free. Without one, begin a sweep unless one is on."""
        if limit_key:
            self._freed.add(limit_key)
        elif not self._after:
            self._page_due = 0.0
        self.due = 0.0 if self._freed else self._page_due

    def fits(self, capacity: Capacity) -> bool:
        return True  # A job that lacks only a thread must not look as if its line held it.

    def claim(self, capacity: Capacity) -> list[Claim]:
        if (began := time.monotonic()) >= self._page_due:
            page = lines.page(self._after, self.page_size)
            self._freed.update(page.free)
            pause = 0.0 if page.free else pause_after(time.monotonic() - began)
            self._after, self._page_due = page.last or "", began + pause if page.last else math.inf
        if self._freed:
            self._places += lines.advance(self._freed, self.worker.refused)
            self._freed.clear()
        self.due = self._page_due
        return []

    def take_places(self) -> list[tuple[str, str]]:
        places, self._places = self._places, []
        return places

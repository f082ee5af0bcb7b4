"""Which of the jobs that wait in a runner must go back to their queues without starting."""

import time

from django_leasejobs.store.claim import Lease
from django_leasejobs.worker.protocol import START_WITHIN

# Jobs are prefetched for about a tenth of a second. One that a slow job has held up for this long
# may have been cancelled without the runner's hearing of it, and its release finds that out.
_STALE_AFTER = 0.25
_SLOW_JOB = 0.02


class StartGate:
    def __init__(self) -> None:
        self._withdrawn: dict[Lease, float] = {}
        # Jobs that have to start before this time have waited too long.
        self._stale = 0.0

    def withdraw(self, lease: Lease) -> None:
        """Called on the main thread. The job is remembered until it is too late for it to start."""
        now = time.monotonic()
        self._withdrawn[lease] = now + START_WITHIN
        while self._withdrawn[oldest := next(iter(self._withdrawn))] < now:
            del self._withdrawn[oldest]

    def job_took(self, seconds: float) -> None:
        if seconds > _SLOW_JOB:
            self._stale = time.monotonic() + START_WITHIN - _STALE_AFTER

    def is_withdrawn(self, lease: Lease) -> bool:
        return lease in self._withdrawn

    def is_open(self, lease: Lease, start_by: float) -> bool:
        return start_by > self._stale and lease not in self._withdrawn

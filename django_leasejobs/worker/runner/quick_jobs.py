"""Tuning: with very quick jobs, threads only pass the GIL around, so all but one pause."""

import threading
import time
from collections.abc import Sized

PAUSE = 0.02
QUICK = 0.0001
# Reporting a failure takes longer, and passes the GIL on twice more.
QUICK_FAILURE = 0.001
# After so long without a quick job, the next thread that has one takes over.
_TAKE_OVER_AFTER = 0.0005


class QuickJobs:
    def __init__(self, running: Sized) -> None:
        self._running, self._looking = running, threading.Lock()
        # The thread that goes on, and when it last ended a quick job.
        self._thread, self._ended_at = 0, 0.0

    def should_pause(self, thread: int, now: float) -> bool:
        """That thread has just ended a quick job."""
        if self._thread == thread or now - self._ended_at > _TAKE_OVER_AFTER:
            self._thread, self._ended_at = thread, now
            return False
        return True

    def pause(self, quick: float) -> None:
        """Return once the other thread is found in a job that is not so quick, or has run dry."""
        with self._looking:  # Each look takes the GIL from that thread, so one looks for all.
            while time.monotonic() - self._ended_at < (2 * quick if self._running else PAUSE):
                time.sleep(PAUSE)

"""Raising an exception in a task's thread, as Celery's worker does in a process with a signal.

The thread gets it at its next Python instruction, so a call that blocks in C ends first.
"""

import ctypes
import threading
from types import TracebackType

from celery.exceptions import SoftTimeLimitExceeded

from django_leasejobs.core.running_job import RunningJob, Stopped

_TERMINATING = ("cancel", "timeout")


def _raise_in(thread: int, error: type[BaseException]) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(error))


class SoftLimit:
    """Raises SoftTimeLimitExceeded in its block after `seconds`, and never after the block."""

    def __init__(self, seconds: float) -> None:
        self._thread, self._inside, self._lock = threading.get_ident(), True, threading.Lock()
        self._timer = threading.Timer(seconds, self._expire)
        self._timer.daemon = True

    def __enter__(self) -> None:
        self._timer.start()

    def __exit__(
        self, cls: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            with self._lock:
                self._inside = False
        finally:
            self._timer.cancel()

    def _expire(self) -> None:
        with self._lock:
            if self._inside:
                _raise_in(self._thread, SoftTimeLimitExceeded)


class Terminable:
    """Raises Stopped in its block, at most once, if the job is cancelled or has timed out."""

    def __init__(self, job: RunningJob) -> None:
        self._job, self._thread = job, threading.get_ident()
        self._armed, self._lock = True, threading.Lock()

    def __enter__(self) -> None:
        self._job.on_stop = self._interrupt
        if self._job.stop_reason in _TERMINATING:
            self._armed = False
            raise Stopped

    def __exit__(
        self, cls: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._lock:
            self._armed, self._job.on_stop = False, None

    def _interrupt(self) -> None:
        with self._lock:
            if self._armed and self._job.stop_reason in _TERMINATING:
                self._armed = False
                _raise_in(self._thread, Stopped)

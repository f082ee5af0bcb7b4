"""Raising `Stopped` in a handler. Only a signal ends a sleep or a read on the main thread."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from django_leasejobs.core.running_job import RunningJob, Stopped


class Interrupter:
    """It borrows SIGTERM, since a debugger takes SIGINT and Windows has no signal to spare."""

    def __init__(self) -> None:
        # The main thread sets this while it is safe to raise there.
        self.in_handler: RunningJob | None = None
        self.interrupted: RunningJob | None = None
        self._wanted: RunningJob | None = None
        self._pid, self._main = os.getpid(), threading.get_ident()
        self._stop_worker: dict[int, Any] = {}

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Stand in front of the signal handlers that stop the worker."""
        self._stop_worker = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)}
        self.take_signals()
        try:
            yield
        finally:
            for number, handler in self._stop_worker.items():
                signal.signal(number, handler)

    def take_signals(self) -> None:
        """Call it after each job too, since a handler or a debugger may have set its own."""
        for number in self._stop_worker:
            signal.signal(number, self._handle)

    def interrupt(self, job: RunningJob) -> None:
        """Call it from another thread. It does nothing if the handler has taken SIGTERM."""
        if signal.getsignal(signal.SIGTERM) != self._handle:
            return
        self._wanted = job
        if hasattr(signal, "pthread_kill"):
            signal.pthread_kill(self._main, signal.SIGTERM)
        else:  # This reaches Python code, but ends no call that blocks.
            signal.raise_signal(signal.SIGTERM)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if os.getpid() != self._pid:  # A handler's forked child must obey its `terminate()`.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        elif number == signal.SIGTERM and (job := self._wanted):
            self._wanted = None
            if job is self.in_handler:
                self.in_handler, self.interrupted, job.stop_noticed = None, job, True
                raise Stopped
        else:
            self._stop_worker[number](number, frame)

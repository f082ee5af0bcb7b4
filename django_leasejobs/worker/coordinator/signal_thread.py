"""Sending the coordinator's signals on a thread. Receivers are the project's code, and may hang."""

import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from django.db import close_old_connections
from django.dispatch import Signal

from django_leasejobs import signals

_WAIT_AT_EXIT = 3.0


class SignalThread:
    def __init__(self) -> None:
        self._waiting: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="signals", daemon=True)

    def send(self, signal: Signal, job: signals.JobInfo, **details: object) -> None:
        if signal.receivers:
            self._waiting.put(partial(signals.send, signal, job, **details))
            if self._thread.ident is None:
                self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():
            self._waiting.put(None)
            self._thread.join(_WAIT_AT_EXIT)

    def _run(self) -> None:
        while send := self._waiting.get():
            close_old_connections()
            send()

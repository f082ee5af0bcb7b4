"""Sending signals from a coordinator. Receivers are the project's code, and may be slow or hang."""

import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from django.db import close_old_connections
from django.dispatch import Signal

from django_leasejobs import signals
from django_leasejobs.store.claim import Claim

from . import telling

_LAST_CALL = 3.0


class Announcer:
    def __init__(self) -> None:
        self._waiting: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="announcer", daemon=True)

    def announce(self, signal: Signal, claim: Claim, **details: object) -> None:
        if signal.receivers:
            self._waiting.put(partial(signals.send, signal, telling.info(claim), **details))
            if self._thread.ident is None:
                self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():
            self._waiting.put(None)
            self._thread.join(_LAST_CALL)

    def _run(self) -> None:
        while send := self._waiting.get():
            close_old_connections()
            send()

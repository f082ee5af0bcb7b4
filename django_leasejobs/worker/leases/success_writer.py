"""Tuning: a large batch of successes is written on a second connection, during the next claim."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from django.db import Error, connections

from django_leasejobs import conf
from django_leasejobs.core import logs
from django_leasejobs.db.connections import is_postgres, private_connection
from django_leasejobs.db.watchdog import Watchdog
from django_leasejobs.store import finish

_SMALLEST_BATCH = 100
_CLOSE_WHEN_IDLE = 2.0
_PAUSE_AFTER_ERROR = 30.0


class SuccessWriter:
    """Nothing depends on it: the coordinator itself writes whatever this fails to store."""

    def __init__(self, timeout: float, watchdog: Watchdog) -> None:
        self._timeout, self._watchdog = timeout, watchdog
        self._batches: SimpleQueue[Sequence[finish.Result] | None] = SimpleQueue()
        self._stored: SimpleQueue[int] = SimpleQueue()
        self._paused_until = float("inf")
        if is_postgres(connections[conf.alias()]):
            self._paused_until = 0.0
            threading.Thread(target=self._run, name="success-writer", daemon=True).start()

    def start(self, rows: Sequence[finish.Result]) -> bool:
        """Start writing these, if that is worth it. If so, call `wait` before the next."""
        started = len(rows) >= _SMALLEST_BATCH and time.monotonic() >= self._paused_until
        if started:
            self._batches.put(rows)
        return started

    def wait(self) -> int:
        """Wait for the write, and return how many rows it is sure to have stored."""
        return self._stored.get()

    def close(self) -> None:
        self._batches.put(None)

    def _run(self) -> None:
        connection = connections[conf.alias()] = private_connection(self._timeout)
        while True:
            try:
                rows = self._batches.get(timeout=connection.connection and _CLOSE_WHEN_IDLE)
            except Empty:
                rows = ()
            stored = 0
            if rows:
                self._watchdog.watch(connection)
                try:
                    stored = finish.succeed(rows)
                except Exception as error:
                    logs.logger.debug("Not using a second connection for now: %s", error)
                    self._paused_until = time.monotonic() + _PAUSE_AFTER_ERROR
                self._watchdog.release(connection)
                self._stored.put(stored)
            if not stored:
                with suppress(Error):
                    connection.close()
            if rows is None:
                return

"""Writing a large batch of successes on a second connection, while the coordinator claims."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from django.db import Error, connections

from django_leasejobs import conf
from django_leasejobs.core import logs
from django_leasejobs.db.connections import private_connection
from django_leasejobs.db.watchdog import Watchdog
from django_leasejobs.store import finish

from .plan import Plan

_WORTHWHILE = 100
_CLOSES_AFTER = 2.0
_RESTS_AFTER_AN_ERROR = 30.0


class Courier:
    """It is only ever a short cut: whatever it fails to store, the coordinator writes itself."""

    def __init__(self, plan: Plan, watchdog: Watchdog) -> None:
        self._plan, self._watchdog = plan, watchdog
        self._errands: SimpleQueue[Sequence[finish.Result] | None] = SimpleQueue()
        self._receipts: SimpleQueue[int] = SimpleQueue()
        self._rests_until = 0.0
        if connections[conf.alias()].vendor == "postgresql":
            threading.Thread(target=self._run, name="courier", daemon=True).start()
        else:
            self._rests_until = float("inf")

    def take(self, rows: Sequence[finish.Result]) -> bool:
        """Start on these, if that pays. If so, call `receipt` before the next."""
        taken = len(rows) >= _WORTHWHILE and time.monotonic() >= self._rests_until
        if taken:
            self._errands.put(rows)
        return taken

    def receipt(self) -> int:
        """Wait for the write, and return how many it is sure to have stored."""
        return self._receipts.get()

    def close(self) -> None:
        self._errands.put(None)

    def _run(self) -> None:
        connection = connections[conf.alias()] = private_connection(self._plan.patience)
        while True:
            try:
                rows = self._errands.get(timeout=connection.connection and _CLOSES_AFTER)
            except Empty:
                rows = ()
            stored = 0
            if rows:
                self._watchdog.watch(connection)
                try:
                    stored = finish.succeed(rows)
                except Exception as error:
                    logs.logger.debug("Not using a second connection for now: %s", error)
                    self._rests_until = time.monotonic() + _RESTS_AFTER_AN_ERROR
                self._watchdog.release(connection)
                self._receipts.put(stored)
            if not stored:
                with suppress(Error):
                    connection.close()
            if rows is None:
                return

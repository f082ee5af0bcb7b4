"""The thread and the connection on which a probe reads."""

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from django.db import Error, connections
from django.db.utils import load_backend

from django_leasejobs import conf
from django_leasejobs.db import database
from django_leasejobs.db.connections import cut, worker_settings

T = TypeVar("T")

_IDLE = 3.0


class Reader:
    """A thread with a connection. Both end once they have been idle for a few seconds."""

    def __init__(self, settings: dict[str, Any], work: "Callable[[Reader], None]") -> None:
        self.settings = settings
        self._connection: Any = None
        self._ending = False
        self._lock = threading.Lock()
        self._work: SimpleQueue[Callable[[Reader], None]] = SimpleQueue()
        self._work.put(work)
        threading.Thread(target=self._run, name="leasejobs-probe", daemon=True).start()

    def offer(self, work: "Callable[[Reader], None]") -> bool:
        with self._lock:
            if not self._ending:
                self._work.put(work)
            return not self._ending

    def abandon(self) -> None:
        self._ending = True
        if (connection := self._connection) is not None:
            cut(connection)

    def attempt(self, read: Callable[[], T], deadline: float) -> T:
        if self._connection is not None:
            # A kept connection that turns out to be closed is no outage.
            with suppress(Error):
                return _bounded(read, deadline)
            self.disconnect()
        if self._ending:
            raise Error
        backend = load_backend(self.settings["ENGINE"])
        self._connection = backend.DatabaseWrapper(dict(self.settings), conf.alias())
        self._connection.make_debug_cursor = self._connection.make_cursor
        connections[conf.alias()] = self._connection
        return _bounded(read, deadline)

    def _run(self) -> None:
        while not (self._ending and self._work.empty()):
            try:
                work = self._work.get(timeout=_IDLE)
            except Empty:
                with self._lock:
                    self._ending = self._ending or self._work.empty()
            else:
                work(self)
        self.disconnect()

    def disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(Error):
                connection.close()


def _bounded(read: Callable[[], T], deadline: float) -> T:
    """The server must give up too, or abandoned statements would pile up behind a lock."""
    db = database()
    if not db.postgres:
        return read()
    # Local settings, for a pooler's sake. Not `atomic`, which reconnects after an error.
    db.write(
        "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY",
        f"SET LOCAL statement_timeout = {int(deadline * 1000) + 500}",
        f"SET LOCAL idle_in_transaction_session_timeout = {int(deadline * 2000)}",
        "SET LOCAL jit = off",
    )
    answer = read()
    db.write("COMMIT")
    return answer


def own_settings(deadline: float) -> dict[str, Any]:
    settings = worker_settings(connections.settings[conf.alias()], deadline)
    sqlite = connections[conf.alias()].vendor == "sqlite"
    limit = {"timeout": deadline} if sqlite else {"connect_timeout": 2}
    return settings | {"OPTIONS": settings["OPTIONS"] | limit, "AUTOCOMMIT": True}

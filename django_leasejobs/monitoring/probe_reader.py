"""The thread and the connection on which a probe reads."""

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from django.db import Error, connections

from django_leasejobs import conf
from django_leasejobs.db.connections import cut, private_connection
from django_leasejobs.db.time_limits import read_in_time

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
        """Queue `work` for the thread. Return False if the thread is ending, and takes no more."""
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
                return read_in_time(read, deadline)
            self.disconnect()
        if self._ending:
            raise Error
        self._connection = private_connection(deadline, self.settings)
        connections[conf.alias()] = self._connection
        return read_in_time(read, deadline)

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

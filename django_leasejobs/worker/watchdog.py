"""Giving up on a silent connection. A proxy or a hung server can keep a dead one open for ever."""

import os
import socket
import threading
import time
from contextlib import suppress
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

_TICKS = 8


class Watchdog:
    """Cuts each watched connection that is not released, or watched anew, within `patience`."""

    def __init__(self, patience: float) -> None:
        # Counted in ticks and not by the clock, so that time spent frozen is no one's fault.
        self._ticks_left: dict[BaseDatabaseWrapper, int] = {}
        self._cut: set[BaseDatabaseWrapper] = set()
        self._closed = False
        threading.Thread(target=self._run, args=[patience], name="watchdog", daemon=True).start()

    def watch(self, connection: BaseDatabaseWrapper) -> None:
        self._ticks_left[connection] = _TICKS

    def release(self, connection: BaseDatabaseWrapper) -> bool:
        """Return whether the connection had to be cut."""
        self._ticks_left.pop(connection, None)
        was_cut = connection in self._cut
        self._cut.discard(connection)
        return was_cut

    def close(self) -> None:
        self._closed = True

    def _run(self, patience: float) -> None:
        while not self._closed:
            time.sleep(patience / _TICKS)
            for connection in list(self._ticks_left):
                with suppress(KeyError):
                    self._ticks_left[connection] -= 1
                    if self._ticks_left[connection] == 0 and connection.connection is not None:
                        self._cut.add(connection)
                        cut(connection)


def cut(connection: BaseDatabaseWrapper) -> None:
    """From any thread, make whatever waits on a PostgreSQL connection fail now."""
    if connection.vendor == "postgresql":
        # It may be closed already, which is all that is wanted.
        with suppress(Exception), socket.socket(fileno=os.dup(connection.connection.fileno())) as s:
            s.shutdown(socket.SHUT_RDWR)


def for_a_worker(settings: dict[str, Any], patience: float) -> dict[str, Any]:
    """An entry of DATABASES, for a connection that is kept and that notices a dead peer."""
    options = {name: value for name, value in settings["OPTIONS"].items() if name != "pool"}
    if "postgresql" in settings["ENGINE"] or "postgis" in settings["ENGINE"]:
        seconds = min(max(2, round(patience / 2)), 60)
        options = {
            "connect_timeout": seconds,
            "keepalives_idle": seconds,
            "keepalives_interval": max(1, seconds // 3),
            "keepalives_count": 3,
            "tcp_user_timeout": seconds * 2000,
        } | options
    return settings | {"OPTIONS": options, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": False}

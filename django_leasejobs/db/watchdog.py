"""Cutting a silent connection. A proxy or a hung server can keep a dead one open for ever."""

import threading
import time
from contextlib import suppress

from django.db.backends.base.base import BaseDatabaseWrapper

from .connections import cut

_TICKS = 8


class Watchdog:
    """Cuts each watched connection that is not released, or watched again, within `timeout`."""

    def __init__(self, timeout: float) -> None:
        # Counted in ticks and not by the clock, so that time spent frozen is no one's fault.
        self._ticks_left: dict[BaseDatabaseWrapper, int] = {}
        self._cut: set[BaseDatabaseWrapper] = set()
        self._closed = False
        threading.Thread(target=self._run, args=[timeout], name="watchdog", daemon=True).start()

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

    def _run(self, timeout: float) -> None:
        while not self._closed:
            time.sleep(timeout / _TICKS)
            for connection in list(self._ticks_left):
                with suppress(KeyError):
                    self._ticks_left[connection] -= 1
                    if self._ticks_left[connection] == 0 and connection.connection is not None:
                        self._cut.add(connection)
                        cut(connection)

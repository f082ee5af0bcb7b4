"""Waiting until a runner speaks, another thread or a signal rings, or time is up."""

import os
import select
import time
from collections.abc import Iterable
from contextlib import suppress


class Alarm:
    def __init__(self) -> None:
        self._heard, self._rung = os.pipe()
        os.set_blocking(self._heard, False)
        os.set_blocking(self._rung, False)

    def ring(self) -> None:
        """End the wait, or the next one. Safe from any thread and from a signal handler."""
        with suppress(OSError):
            os.write(self._rung, b"\0")

    def wait(self, until: float, readable: Iterable[int], writable: Iterable[int]) -> None:
        poll = select.poll()
        for fd in (self._heard, *readable):
            poll.register(fd, select.POLLIN)
        for fd in writable:
            poll.register(fd, select.POLLOUT)
        if (self._heard, select.POLLIN) in poll.poll(max(until - time.monotonic(), 0) * 1000):
            os.read(self._heard, 65536)

    def close(self) -> None:
        heard, rung, self._rung = self._heard, self._rung, -1
        os.close(heard)
        os.close(rung)

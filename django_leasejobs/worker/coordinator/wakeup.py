"""The coordinator's sleep, which a pipe, another thread or a signal handler can end."""

import os
import select
import time
from collections.abc import Iterable
from contextlib import suppress


class Wakeup:
    def __init__(self) -> None:
        self._read_end, self._write_end = os.pipe()
        os.set_blocking(self._read_end, False)
        os.set_blocking(self._write_end, False)

    def set(self) -> None:
        """End the wait, or the next one. Safe from any thread and from a signal handler."""
        with suppress(OSError):
            os.write(self._write_end, b"\0")

    def wait(self, until: float, readable: Iterable[int], writable: Iterable[int]) -> None:
        poll = select.poll()
        for fd in (self._read_end, *readable):
            poll.register(fd, select.POLLIN)
        for fd in writable:
            poll.register(fd, select.POLLOUT)
        if (self._read_end, select.POLLIN) in poll.poll(max(until - time.monotonic(), 0) * 1000):
            os.read(self._read_end, 65536)

    def close(self) -> None:
        read_end, write_end, self._write_end = self._read_end, self._write_end, -1
        os.close(read_end)
        os.close(write_end)

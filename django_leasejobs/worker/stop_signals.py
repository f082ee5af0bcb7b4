"""SIGTERM and Ctrl-C, of which one may arrive several times.

A wrapper such as `uv run` or `sudo` passes on a signal that the whole process group got anyway.
"""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .start import rerun

_SAME_WITHIN = 1.0
_SIGNALS = (signal.SIGTERM, signal.SIGINT)


@contextmanager
def calling(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` for a signal, and ignore those that follow within a second."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    ignore_until = -math.inf

    def handle(*_: object) -> None:
        nonlocal ignore_until
        if (now := time.monotonic()) >= ignore_until:
            ignore_until = now + _SAME_WITHIN
            stop()

    previous = {number: signal.signal(number, handle) for number in _SIGNALS}
    try:
        yield
    finally:
        # An idle worker stops at once. The repeated signal must not then kill the process.
        if (left := ignore_until - time.monotonic()) > 0:
            if rerun.is_whole_program():
                previous = dict.fromkeys(_SIGNALS, signal.SIG_IGN)
            else:
                time.sleep(left)
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

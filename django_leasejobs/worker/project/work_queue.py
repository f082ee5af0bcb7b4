"""A thread that makes calls in order. If the calls hang, those that wait take bounded memory."""

import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import Full, Queue

from django_leasejobs.core import logs

_MAX_WAITING = 10_000


class WorkQueue:
    def __init__(self, name: str) -> None:
        self._name, self._dropped = name, 0
        self._waiting: Queue[Callable[[], object]] = Queue(_MAX_WAITING)
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def put(self, call: Callable[[], object]) -> None:
        try:
            self._waiting.put_nowait(call)
        except Full:
            self._dropped += 1

    def wait_until_empty(self) -> None:
        emptied = threading.Event()
        self._waiting.put(emptied.set)
        emptied.wait()

    def _run(self) -> None:
        while True:
            try:
                self._waiting.get()()
            except BaseException:  # Not logged, since a log handler may be what raised.
                with suppress(Exception):
                    traceback.print_exc()
            if self._dropped and self._waiting.empty():
                dropped, self._dropped = self._dropped, 0
                text = "%d %s were dropped, since the project's code took too long over them."
                logs.logger.error(text, dropped, self._name)

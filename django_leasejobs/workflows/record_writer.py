"""Writing the records of many jobs' steps in one commit, on a connection of its own.

It is only a faster way. A record that it could not write is written by its job's own thread.
"""

import contextvars
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from queue import Empty, SimpleQueue

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from django_leasejobs import conf
from django_leasejobs.db import session
from django_leasejobs.db.connections import is_direct, is_postgres, private_connection
from django_leasejobs.store import first_records, steps
from django_leasejobs.store.steps import Entry

# The thread ends, and closes its connection, after so many seconds without a record.
_IDLE = 5.0
_MAX_ROWS, _LARGEST = 500, 20_000


class _Request:
    __slots__ = ("answer", "answered", "entry", "others")

    others: "Iterator[_Request]"

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.answer: bool | None = None
        self.answered = threading.Lock()
        self.answered.acquire()


class _Writer:
    def __init__(self) -> None:
        self._requests: SimpleQueue[_Request] = SimpleQueue()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def write(self, entry: Entry) -> bool | None:
        with self._lock:
            if not (self._thread and self._thread.is_alive()):
                run = contextvars.Context().run
                self._thread = threading.Thread(
                    target=run, args=[self._run], name="leasejobs-steps", daemon=True
                )
                try:
                    self._thread.start()
                except RuntimeError:  # The process may start no more threads.
                    return None
            self._requests.put(request := _Request(entry))
        request.answered.acquire()
        _wake_next(request.others)
        return request.answer

    def _run(self) -> None:
        connections[conf.alias()] = connection = private_connection(conf.config().lease)
        while requests := self._take():
            answers = _add([request.entry for request in requests], connection)
            for request, answer in zip(requests, answers, strict=True):
                request.answer = answer
            _wake_next(iter(requests))
        connection.close()

    def _take(self) -> list[_Request]:
        """All that wait. With none, the thread has resigned."""
        while True:
            with suppress(Empty):
                requests = [self._requests.get(timeout=_IDLE)]
                more = min(self._requests.qsize(), _MAX_ROWS - 1)
                return requests + [self._requests.get() for _ in range(more)]
            with self._lock:
                if self._requests.empty():
                    self._thread = None
                    return []


def _add(entries: list[Entry], connection: BaseDatabaseWrapper) -> list[bool | None]:
    try:
        if connection.connection is None and is_direct(connection):
            session.prepare_session(conf.config().lease)
        return first_records.add_many(entries)
    except Exception:  # Each job tries for itself, and reports its own error.
        with suppress(Exception):
            connection.close()
        return [None] * len(entries)


def _wake_next(requests: Iterator[_Request]) -> None:
    """Each thread wakes the next. All at once would only compete for the GIL."""
    if request := next(requests, None):
        request.others = requests
        request.answered.release()


@cache
def _is_postgres(alias: str) -> bool:
    return is_postgres(connections[alias])


_writer = _Writer()


def save(entry: Entry) -> bool | None:
    """As `steps.save`. It returns when the record has committed."""
    record = entry.record
    size = len(record.args or "") + len(record.kwargs or "") + len(record.result or "")
    can_share = record.attempts == 1 and size < _LARGEST and _is_postgres(conf.alias())
    answer = _writer.write(entry) if can_share else None
    return steps.save(entry) if answer is None else answer

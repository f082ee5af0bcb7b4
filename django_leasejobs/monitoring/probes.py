"""Read the jobs database for a monitor, with a deadline and a limit on how often.

A request's own connection has no deadline: it may wait for ever for a pool, a lock or a dead host.
"""

import os
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import suppress
from time import monotonic
from typing import Any, Generic, TypeVar
from weakref import WeakSet

from django.core.signals import setting_changed
from django.db import Error, connections
from django.dispatch import receiver
from django.utils.translation import gettext as _

from django_leasejobs import conf
from django_leasejobs.core.logs import logger
from django_leasejobs.db import clock
from django_leasejobs.db.connections import is_in_memory, probe_settings
from django_leasejobs.db.errors import is_unmigrated
from django_leasejobs.values.durations import describe
from django_leasejobs.values.text import one_line
from django_leasejobs.values.typed_names import queue_meant

from . import health_checks, queue_names
from .health_report import Health, Problem
from .probe_reader import Reader

T = TypeVar("T")

DEADLINE = 3.0
# Up to _BURST requests in a row each read the database. After that, one request in each interval
# does, and the others share its answer.
_BURST = 10
_INTERVAL = 0.5
_LONGEST_INTERVAL = 5.0


class Unavailable(Exception):
    """The database gave no answer. `problem` gives the reason."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(text)
        self.problem = Problem("database", code, text)


class Probe(Generic[T]):
    """Calls `read` on a separate thread and connection, one call at a time."""

    def __init__(
        self, read: Callable[[], T], deadline: float = DEADLINE, *, logged: bool = True
    ) -> None:
        self._read, self._deadline, self._logged = read, deadline, logged
        self.reset()
        _probes.add(self)

    def reset(self) -> None:
        """Forget the last answer. The old thread ends by itself."""
        self._lock = threading.Lock()
        self._reader: Reader | None = None
        self._latest: Future[T | Unavailable] | None = None
        self._failure: Unavailable | None = None
        self._began = self._fresh_at = self._cost = 0.0

    def __call__(self) -> T | Unavailable:
        if _only_the_caller_sees_the_data():
            try:
                return self._read()
            except Error as error:
                return unavailable(error)
        with self._lock:
            self._give_up_if_late()
            if self._latest is not None and not self._latest.done() and self._failure:
                # One request already waits to see if the outage is over. Do not block more threads.
                return self._failure
            if self._latest is None or (self._latest.done() and self._may_refresh()):
                self._latest = self._start()
            answer, until = self._latest, self._began + self._deadline
        while not answer.done():
            with suppress(TimeoutError):
                answer.exception(max(until - monotonic(), 0.001))
            with self._lock:
                self._give_up_if_late()
                if not answer.done() and answer is not self._latest:  # reset() was called.
                    return self._timeout()
        return answer.result()

    def _may_refresh(self) -> bool:
        now = monotonic()
        if now <= self._fresh_at:
            return False
        # Ask a slow database less often, so that probes use at most a tenth of its time.
        interval = min(max(_INTERVAL, 10 * self._cost), _LONGEST_INTERVAL)
        self._fresh_at = max(self._fresh_at, now - (_BURST - 1) * _INTERVAL) + interval
        return True

    def _start(self) -> "Future[T | Unavailable]":
        answer: Future[T | Unavailable] = Future()
        self._began = monotonic()
        settings = probe_settings(self._deadline)

        def work(reader: Reader) -> None:
            try:
                outcome: T | Exception = reader.attempt(self._read, self._deadline)
            except Exception as error:
                reader.disconnect()
                outcome = unavailable(error) if isinstance(error, Error) else error
            with self._lock:
                self._set_answer(answer, outcome)

        if not (self._reader and self._reader.settings == settings and self._reader.offer(work)):
            self._reader = Reader(settings, work)
        return answer

    def _give_up_if_late(self) -> None:
        late = monotonic() >= self._began + self._deadline
        if late and self._reader and self._latest and not self._latest.done():
            self._reader.abandon()
            self._reader = None
            self._set_answer(self._latest, self._timeout())

    def _timeout(self) -> Unavailable:
        text = _("The database has not answered within %(deadline)s.")
        return Unavailable("timeout", text % {"deadline": describe(self._deadline)})

    def _set_answer(self, answer: "Future[T | Unavailable]", outcome: T | Exception) -> None:
        if answer.done():
            return
        if isinstance(outcome, Unavailable):
            if self._logged and self._failure is None:
                logger.error("A health probe failed. %s", outcome)
            self._failure, self._cost = outcome, 0.0
        elif isinstance(outcome, Exception):
            answer.set_exception(outcome)
            return
        else:
            self._failure, self._cost = None, monotonic() - self._began
        answer.set_result(outcome)


def _only_the_caller_sees_the_data() -> bool:
    """True in a project's tests: in a TestCase's transaction, or with in-memory SQLite."""
    connection: Any = connections[conf.alias()]
    in_test = any(block._from_testcase for block in connection.atomic_blocks)
    return in_test or is_in_memory(connection)


def unavailable(error: Error) -> Unavailable:
    if is_unmigrated(error):
        text = _("The database lacks the tables of django_leasejobs: run `manage.py migrate`.")
        return Unavailable("not_migrated", text)
    text = _("The database is unavailable (%(error)s).")
    return Unavailable("unreachable", text % {"error": one_line(" ".join(str(error).split()))})


_probes: WeakSet[Probe[Any]] = WeakSet()
_health = Probe(health_checks.health)
# Liveness has its own probe, because a lock on the job table must not make it fail.
_clock = Probe(clock)
_queues = Probe(queue_names.in_use, logged=False)


def to_health(answer: object) -> Health:
    """Convert a probe's answer to a Health."""
    if isinstance(answer, Unavailable):
        return Health((answer.problem,))
    return answer if isinstance(answer, Health) else Health()


def health() -> Health:
    """Is work getting done?"""
    return to_health(_health())


def liveness() -> Health:
    """Does this process reach the jobs database?"""
    return to_health(_clock())


def queues_meant(names: Collection[str], found: Health) -> list[str]:
    """The names, in the letter case of the queues that are in use."""
    if "database" in found.failing or queue_names.of_handlers().issuperset(names):
        return list(names)
    known = _queues()
    return [name if isinstance(known, Unavailable) else queue_meant(name, known) for name in names]


def warnings(names: Collection[str], found: Health) -> tuple[str, ...]:
    """Warn about queues in `names` that nothing uses, because they always pass every check."""
    if "database" in found.failing or queue_names.of_handlers().issuperset(names):
        return ()
    known = _queues()
    return () if isinstance(known, Unavailable) else queue_names.warnings(names, known)


@receiver(setting_changed)
def _reset_probes(**unused: object) -> None:
    for probe in _probes:
        probe.reset()


if hasattr(os, "register_at_fork"):  # A forked child does not inherit the threads.
    os.register_at_fork(after_in_child=_reset_probes)

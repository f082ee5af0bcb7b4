"""Waking a process's waiters when their jobs end. Polling alone is correct; this is only faster.

All waiters share one thread and one connection, which end a second after the last waiter has left.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from django_leasejobs import conf
from django_leasejobs.core import logs
from django_leasejobs.db import database
from django_leasejobs.db.connections import is_direct, private_connection
from django_leasejobs.store import notify

_LINGER = 1.0
_CONNECTION_TIMEOUT = 10.0
_PAUSE_AFTER_FAILURE = 30.0

Wake = Callable[[], object]


class Listener:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Start afresh, as the child of a fork must, since it has none of the threads."""
        self.listening = False
        self._lock = threading.Lock()
        self._waiters: dict[str, set[Wake]] = {}
        self._running = False
        self._paused_until = 0.0

    @contextmanager
    def waking(self, job_id: int, wake: Wake) -> Iterator[None]:
        """Call `wake`, from another thread, when the job may have ended or listening begins."""
        topic = str(job_id)
        with self._lock:
            self._waiters.setdefault(topic, set()).add(wake)
        try:
            yield
        finally:
            with self._lock:
                self._waiters[topic].remove(wake)
                if not self._waiters[topic]:
                    del self._waiters[topic]

    def start(self) -> None:
        """Begin to listen, unless that is under way, is turned off, or has just failed."""
        if not notify.is_on(database()):
            return
        with self._lock:
            if not self._running and time.monotonic() >= self._paused_until:
                threading.Thread(target=self._run, name="leasejobs-results", daemon=True).start()
                self._running = True

    def _run(self) -> None:
        pause = _PAUSE_AFTER_FAILURE
        try:
            with closing(private_connection(_CONNECTION_TIMEOUT)) as connection:
                connections[conf.alias()] = connection  # For receivers of `connection_created`.
                # In transaction mode, LISTEN would stick to a session that other clients share.
                if conf.config().listen or is_direct(connection):
                    self._listen(connection)
                    pause = 0.0
        except Exception as error:  # psycopg's own errors too. The waiters' polls report outages.
            logs.logger.debug("Not listening for results: %s", error)
        with self._lock:
            self.listening = self._running = False
            self._paused_until = time.monotonic() + pause
        self._wake_all()

    def _listen(self, connection: BaseDatabaseWrapper) -> None:
        connection.ensure_connection()
        connection.connection.execute(f"LISTEN {notify.RESULT_CHANNEL}")
        self.listening = True
        self._wake_all()
        idle_rounds = 0
        while idle_rounds < 4:
            for notice in connection.connection.notifies(timeout=_LINGER / 4):
                with self._lock:
                    for wake in self._waiters.get(notice.payload, ()):
                        wake()
            idle_rounds = 0 if self._waiters else idle_rounds + 1

    def _wake_all(self) -> None:
        with self._lock:
            for waiters in self._waiters.values():
                for wake in waiters:
                    wake()


listener = Listener()
if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(after_in_child=listener.reset)

"""Keeping what a job leaves on its thread and its connections from reaching the next job."""

import contextvars
import logging
import time
from contextlib import suppress

from django.core.cache import caches
from django.db import connections

from django_leasejobs import conf
from django_leasejobs.core import logs
from django_leasejobs.db.borrowed_connection import BorrowedConnection
from django_leasejobs.db.connections import cut
from django_leasejobs.db.kept_connection import KeptConnection
from django_leasejobs.db.session_watch import watch_driver
from django_leasejobs.db.watchdog import Watchdog
from django_leasejobs.store.claim import Claim

from . import handler_connections
from .thread_state import Locals, ThreadState

# A connection that has been idle for longer is checked before a job uses it.
_TRUSTED_FOR = 1.0


def prepare_process() -> Locals:
    """Call this once, before any thread runs a job."""
    watch_driver()
    handler_connections.give_each_its_own_settings()
    handler_connections.close_with_their_threads()
    return Locals()


class ThreadCleaner:
    """A thread's database connections, which outlast its jobs and pass to its replacement."""

    def __init__(self, watchdog: Watchdog, all_locals: Locals) -> None:
        self._watchdog, self._locals = watchdog, all_locals
        self.kept: list[KeptConnection] = []
        # Tuning: those that jobs had touched when the last one ended. The rest need no care.
        self._used: list[KeptConnection] = []
        # Unused wrappers for the async jobs that visit this thread, by alias.
        self.blanks: dict[str, BorrowedConnection] = {}
        self._used_at = 0.0
        self.thread_is_clean = True

    def enter_thread(self) -> None:
        self.thread_is_clean = True
        self.kept = self.kept or [KeptConnection(alias, self._watchdog) for alias in connections]
        for kept in self.kept:
            kept.move_to_this_thread()
        self.thread = ThreadState(self._locals, self._install_connections)
        # Each job gets a copy, so its context variables end with it. Cache clients live on.
        self._context = contextvars.Context()
        with suppress(Exception):  # A broken cache fails in the job that uses it.
            self._context.run(caches.all)

    def _install_connections(self) -> None:
        for kept in self.kept:
            connections[kept.alias] = kept.wrapper

    def before_job(self, now: float) -> contextvars.Context:
        """Drop connections that no longer work, and return a context for the next job."""
        for kept in self._used:
            kept.check(was_idle=now - self._used_at > _TRUSTED_FOR)
        return self._context.copy()

    def was_idle(self) -> bool:
        return time.monotonic() - self._used_at > _TRUSTED_FOR

    def must_reset_session(self) -> bool:
        """Whether `after_job` will wait for a database, and may run the project's code."""
        for kept in self.kept:  # noqa: SIM110
            if kept.watch and kept.session_is_changed():
                return True
        return False

    def after_job(self, claim: Claim) -> None:
        """Undo what the job left. If `thread_is_clean` is then false, replace the thread."""
        # The thread goes first, so that a new connection is not set up for this job's tenant.
        self.thread_is_clean = self.thread.clean()
        self._used = []
        for kept in self.kept:
            if kept.is_unused():
                continue
            self._used.append(kept)
            if kept.clean(may_connect=self.thread_is_clean):
                text = f"left a transaction open on {kept.alias!r}, which is rolled back"
                logs.log_job(claim, logging.ERROR, text)
            self._used_at = time.monotonic()

    def connections_open(self) -> int:
        return sum(kept.wrapper.connection is not None for kept in self.kept)

    def cut_jobs_connection(self) -> None:
        """From any thread, break this thread's connection to the jobs database."""
        for kept in self.kept:
            if kept.alias == conf.alias():
                cut(kept.wrapper)

    def close(self) -> None:
        for kept in self.kept:
            kept.close()
        self.kept, self._used = [], []

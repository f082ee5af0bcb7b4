"""Keeping a runner's thread as clean between jobs as it would be between requests."""

import contextvars
import logging
import time
from contextlib import suppress

from django.core.cache import caches
from django.db import Error, connections
from django.db.backends.base.base import BaseDatabaseWrapper

from django_leasejobs import conf
from django_leasejobs.core import logs
from django_leasejobs.db.connections import cut, in_transaction, may_be_closed
from django_leasejobs.db.watchdog import Watchdog
from django_leasejobs.store.claim import Claim

# A connection that has been idle for longer is checked before a job uses it.
_TRUSTED_FOR = 1.0


class ThreadCleaner:
    """One thread's database connections, which it keeps from job to job."""

    def __init__(self, watchdog: Watchdog) -> None:
        self._connections = connections.all()
        self._watchdog = watchdog
        self._used_at = 0.0
        with suppress(Exception):  # A broken cache fails in the job that uses it.
            caches.all()
        # A job's active language and time zone end with its copy of this. Cache clients live on.
        self._context = contextvars.copy_context()

    def before_job(self, now: float) -> contextvars.Context:
        """Drop connections that no longer work, and return a context for the next job."""
        for connection in self._connections:
            if connection.connection is not None and self._needs_check(connection, now):
                self._watchdog.watch(connection)
                usable = connection.is_usable()
                self._watchdog.release(connection)
                if not usable:
                    self._replace(connection)
        return self._context.copy()

    def _needs_check(self, connection: BaseDatabaseWrapper, now: float) -> bool:
        if connection.errors_occurred or now - self._used_at > _TRUSTED_FOR:
            connection.errors_occurred = False
            return True
        return may_be_closed(connection)

    def cut_jobs_connection(self) -> None:
        """From any thread, break this thread's connection to the jobs database."""
        for connection in self._connections:
            if connection.alias == conf.alias():
                cut(connection)

    def after_job(self, claim: Claim) -> None:
        """Roll back what the job left open."""
        for connection in self._connections:
            if connection.connection is None and not connection.in_atomic_block:
                continue
            self._used_at = time.monotonic()
            connection.queries_log.clear()
            try:
                left_open = in_transaction(connection)
            except connection.Database.Error:  # type: ignore[attr-defined]
                self._replace(connection)  # The handler closed it behind Django's back.
                continue
            if left_open:
                text = f"left a transaction open on {connection.alias!r}, which is rolled back"
                logs.log_job(claim, logging.ERROR, text)
                self._replace(connection)

    def _replace(self, connection: BaseDatabaseWrapper) -> None:
        with suppress(Error):
            connection.close()
        fresh = connections[connection.alias] = connections.create_connection(connection.alias)
        self._connections = [fresh if kept is connection else kept for kept in self._connections]

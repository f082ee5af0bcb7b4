"""A worker's own connection to the database, and getting through its outages."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from django.db import Error, connections

from django_leasejobs import conf
from django_leasejobs.core import logs
from django_leasejobs.db import session
from django_leasejobs.db.connection_limits import is_too_many_connections
from django_leasejobs.db.connections import is_direct, is_postgres, private_connection
from django_leasejobs.db.errors import is_unmigrated
from django_leasejobs.db.watchdog import Watchdog
from django_leasejobs.values.durations import describe
from django_leasejobs.values.text import one_line

from .config import WorkerConfig

_RETRY = 0.5

# The connection failed with an error, or its packets were dropped without one.
Outage = Literal["error", "silent"]


class Connection:
    """While it is open, the statements of this thread use it."""

    def __init__(self, config: WorkerConfig, watchdog: Watchdog, *, quiet: bool = False) -> None:
        self.retry_at = 0.0
        # After an outage, the time by which other workers should have reconnected too.
        self.others_back_at = 0.0
        self._config, self._watchdog = config, watchdog
        self._log = (lambda *args: None) if quiet else logs.logger.log
        self._down_since: float | None = None
        self._outage: Outage | None = None
        self._logged = ""
        self._refused = False
        # None behind a pooler, where nothing can be learnt about a session.
        self._session: session.Session | None = None
        self._cut_at: float | None = None
        self._former = connections[conf.alias()]
        self._connection = connections[conf.alias()] = private_connection(config.db_timeout)
        self._connection.execute_wrappers.append(self._watched)

    def close(self) -> None:
        self.disconnect()
        connections[conf.alias()] = self._former

    def attempt(self, work: Callable[[], object]) -> None:
        """Do `work`, unless the database is down and it is too soon to try again."""
        if time.monotonic() < self.retry_at:
            return
        self._watchdog.watch(self._connection)
        try:
            if self._connection.connection is None:
                self._connect()
            work()
        except Error as error:
            self._fail(error, cut=self._watchdog.release(self._connection))
        else:
            self._watchdog.release(self._connection)
            self._recover()

    def take_outage(self) -> Outage | None:
        """Return, once, the kind of outage that has just ended."""
        outage, self._outage = self._outage, None
        return outage

    def take_refusal(self) -> bool:
        """Return, once, whether the server has just had no connection to spare."""
        refused, self._refused = self._refused, False
        return refused

    def _watched(self, execute: Callable[..., Any], *details: object) -> Any:
        self._watchdog.watch(self._connection)
        return execute(*details)

    def _connect(self) -> None:
        self._connection.ensure_connection()
        opened = None
        if is_postgres(self._connection) and is_direct(self._connection):
            opened = session.session()
            session.prepare_session(self._config.lease)
        silent = self._packets_were_lost()
        self._session, self._cut_at = opened, None
        if self._down_since is not None:
            self._outage, now = "silent" if silent else "error", time.monotonic()
            self.others_back_at = now + min(self._config.lease, max(now - self._down_since, 3))

    def _packets_were_lost(self) -> bool:
        """Whether the watchdog cut the last connection for lost packets, not a slow statement."""
        if self._cut_at is None:
            return False
        just_now = time.monotonic() - self._cut_at < self._config.db_timeout / 2
        return self._session is None or session.was_cut_off(self._session, just_now=just_now)

    def _fail(self, error: Error, *, cut: bool) -> None:
        problem = _describe(error, self._config.db_timeout if cut else None)
        # One line for an outage, however its errors vary, and one more if tables are missing.
        if self._down_since is None or ("migrate" in problem and problem != self._logged):
            self._log(logging.ERROR, "%s Waiting for it.", problem)
            self._logged = problem
        self._refused = is_too_many_connections(error.__cause__ or error)
        if cut:
            self._cut_at = self._cut_at or time.monotonic()
        # The first retry is at once: a connection that was only dropped is no outage.
        self.retry_at = 0.0 if self._down_since is None else time.monotonic() + _RETRY
        self._down_since = self._down_since or time.monotonic()
        self.disconnect()

    def _recover(self) -> None:
        if self._down_since is not None:
            waited = describe(time.monotonic() - self._down_since)
            self._log(logging.WARNING, "The database is back, after %s.", waited)
        self._down_since, self._logged = None, ""

    def disconnect(self) -> None:
        with suppress(Error):
            self._connection.close()


def _describe(error: Error, silent_for: float | None) -> str:
    if silent_for is not None:
        return f"The database has not answered for {describe(silent_for)}."
    if is_unmigrated(error):
        return "The database lacks the tables of django_leasejobs: run `manage.py migrate`."
    return f"The database is unavailable ({one_line(' '.join(str(error).split()))})."

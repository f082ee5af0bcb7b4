"""The coordinator's own connection to the database, and getting through its outages."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.db import Error, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.utils import load_backend

from django_leasejobs import conf, logs
from django_leasejobs.durations import describe
from django_leasejobs.store import server
from django_leasejobs.store.db import is_unmigrated
from django_leasejobs.text import one_line

from .plan import Plan
from .watchdog import Watchdog, for_a_worker

_RETRY = 0.5


def own_connection(plan: Plan) -> BaseDatabaseWrapper:
    """A connection to the jobs database that is outside any pool, and not yet open."""
    settings = for_a_worker(connections.settings[conf.alias()], plan.patience)
    settings["OPTIONS"].pop("server_side_binding", None)
    backend = load_backend(settings["ENGINE"])
    connection: BaseDatabaseWrapper = backend.DatabaseWrapper(
        settings | {"AUTOCOMMIT": True}, conf.alias()
    )
    # With DEBUG on, Django would keep the text of thousands of large statements.
    connection.make_debug_cursor = connection.make_cursor  # type: ignore[method-assign, assignment]
    return connection


def is_direct(connection: BaseDatabaseWrapper) -> bool:
    """Whether the session is ours alone. A pooler such as PgBouncer invents a process id."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return bool(cursor.fetchone()[0] == connection.connection.info.backend_pid)


class Link:
    """While it is open, this thread's statements use it."""

    def __init__(self, plan: Plan, watchdog: Watchdog) -> None:
        self.retry_at = 0.0
        # Called after a reconnect, with whether the old connection had been swallowed in silence.
        self.on_return: Callable[[bool], object] = lambda swallowed: None
        self._plan, self._watchdog = plan, watchdog
        self._down_since: float | None = None
        self._complaint = ""
        self._settled_at = 0.0
        self._worked = False
        # None behind a pooler, where nothing can be learnt about a session.
        self._session: server.Session | None = None
        self._cut_at: float | None = None
        self._former = connections[conf.alias()]
        self._connection = connections[conf.alias()] = own_connection(plan)
        self._connection.execute_wrappers.append(self._watched)

    def close(self) -> None:
        self._disconnect()
        connections[conf.alias()] = self._former

    def unsettled_for(self) -> float:
        """For how much longer other workers may still be finding their way back."""
        return self._settled_at - time.monotonic()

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

    def _watched(self, execute: Callable[..., Any], *details: object) -> Any:
        self._watchdog.watch(self._connection)
        return execute(*details)

    def _connect(self) -> None:
        self._connection.ensure_connection()
        session = None
        if self._connection.vendor == "postgresql" and is_direct(self._connection):
            session = server.session()
            server.prepare_session(self._plan.lease)
        swallowed = self._was_swallowed()
        self._session, self._cut_at = session, None
        if self._down_since is not None:
            if self._worked:
                outage = time.monotonic() - self._down_since
                self._settled_at = time.monotonic() + min(self._plan.lease, max(outage, 3.0))
            self.on_return(swallowed)

    def _was_swallowed(self) -> bool:
        if self._cut_at is None:
            return False
        just_now = time.monotonic() - self._cut_at < self._plan.patience / 2
        return self._session is None or server.was_cut_off(self._session, just_now=just_now)

    def _fail(self, error: Error, *, cut: bool) -> None:
        complaint = _complaint(error, self._plan.patience if cut else None)
        # One line for an outage, however its errors vary, and one more if tables are missing.
        if self._down_since is None or ("migrate" in complaint and complaint != self._complaint):
            logs.logger.error("%s Waiting for it.", complaint)
            self._complaint = complaint
        if cut:
            self._cut_at = self._cut_at or time.monotonic()
        # The first try is at once: a connection that was merely dropped is no outage.
        self.retry_at = 0.0 if self._down_since is None else time.monotonic() + _RETRY
        self._down_since = self._down_since or time.monotonic()
        self._disconnect()

    def _recover(self) -> None:
        if self._down_since is not None:
            waited = describe(time.monotonic() - self._down_since)
            logs.logger.warning("The database is back, after %s.", waited)
        self._down_since, self._worked, self._complaint = None, True, ""

    def _disconnect(self) -> None:
        with suppress(Error):
            self._connection.close()


def _complaint(error: Error, silent_for: float | None) -> str:
    if silent_for is not None:
        return f"The database has not answered for {describe(silent_for)}."
    if is_unmigrated(error):
        return "The database lacks the tables of django_leasejobs: run `manage.py migrate`."
    return f"The database is unavailable ({one_line(' '.join(str(error).split()))})."

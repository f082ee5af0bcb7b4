"""The coordinator's own connection to the database, and getting through its outages."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.db import Error, connections

from django_leasejobs import conf
from django_leasejobs.core import logs
from django_leasejobs.db import session
from django_leasejobs.db.connections import is_direct, private_connection
from django_leasejobs.db.errors import is_unmigrated
from django_leasejobs.db.watchdog import Watchdog
from django_leasejobs.values.durations import describe
from django_leasejobs.values.text import one_line

from .plan import Plan

_RETRY = 0.5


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
        self._session: session.Session | None = None
        self._cut_at: float | None = None
        self._former = connections[conf.alias()]
        self._connection = connections[conf.alias()] = private_connection(plan.patience)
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
        mine = None
        if self._connection.vendor == "postgresql" and is_direct(self._connection):
            mine = session.session()
            session.prepare_session(self._plan.lease)
        swallowed = self._was_swallowed()
        self._session, self._cut_at = mine, None
        if self._down_since is not None:
            if self._worked:
                outage = time.monotonic() - self._down_since
                self._settled_at = time.monotonic() + min(self._plan.lease, max(outage, 3.0))
            self.on_return(swallowed)

    def _was_swallowed(self) -> bool:
        if self._cut_at is None:
            return False
        just_now = time.monotonic() - self._cut_at < self._plan.patience / 2
        return self._session is None or session.was_cut_off(self._session, just_now=just_now)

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

"""A connection that a thread keeps from job to job, and that each job finds as it was set up."""

from contextlib import suppress
from threading import get_ident
from typing import Any

from django.apps import apps
from django.db import connections

from django_leasejobs import conf

from .connections import (
    asks_for_primary,
    in_transaction,
    is_in_memory,
    is_postgres,
    is_read_only,
    may_be_closed,
)
from .session_watch import SessionWatch
from .watchdog import Watchdog


def copy_containers(value: Any) -> Any:
    """Copy dicts, lists and sets at any depth. Other objects are shared."""
    if type(value) is dict:
        return {key: copy_containers(item) for key, item in value.items()}
    if type(value) is list:
        return [copy_containers(item) for item in value]
    return set(value) if type(value) is set else value


def warm(wrapper: Any) -> None:
    """Fill the wrapper's cached attributes, so that using them does not look like a change."""
    for cached in ("wrap_database_errors", "timezone", "timezone_name"):
        with suppress(Exception):  # A bad setting fails in the job that uses it.
            getattr(wrapper, cached)


class KeptConnection:
    """This thread's wrapper for one alias, with a copy of its attributes to compare and restore."""

    def __init__(self, alias: str, watchdog: Watchdog) -> None:
        self.alias, self._watchdog = alias, watchdog
        self._create()

    def _create(self) -> None:
        wrapper: Any = connections.create_connection(self.alias)
        self.wrapper = connections[self.alias] = wrapper
        self.watch: SessionWatch | None = None
        self._has_connected = self._needs_check = False
        self._must_write = is_postgres(wrapper) and (
            self.alias == conf.alias() or asks_for_primary(wrapper.settings_dict)
        )
        # It connected while a job had changed it, so its set-up may be that job's.
        self._tainted = False
        connect, initialize = wrapper.connect, wrapper.init_connection_state

        def watched_connect() -> None:
            self._tainted = self._has_connected or self._is_changed()
            self._has_connected = False
            try:
                connect()
            finally:
                self._has_connected = wrapper.connection is not None
            if self.watch:
                self._watchdog.watch(wrapper)
                self.watch.begin()
                self._watchdog.release(wrapper)
            self._save()

        def watched_initialize() -> None:
            if is_postgres(wrapper):
                self._end_watch()
                self.watch = SessionWatch(wrapper.connection)
            initialize()

        wrapper.connect, wrapper.init_connection_state = watched_connect, watched_initialize
        wrapper.kept_by_runner = True
        warm(wrapper)
        self._save()

    def _save(self) -> None:
        self._attributes = vars(self.wrapper)
        self._saved = copy_containers(self._attributes)

    def _is_changed(self) -> bool:
        try:
            return bool(self._attributes != self._saved)
        except Exception:  # Not every value can be compared.
            return True

    def move_to_this_thread(self) -> None:
        self._attributes["_thread_ident"] = self._saved["_thread_ident"] = get_ident()

    def check(self, *, was_idle: bool) -> None:
        """Before a job: drop the connection if it no longer works."""
        wrapper = self.wrapper
        if wrapper.connection is None:
            return
        if was_idle or self._needs_check or may_be_closed(wrapper):
            self._needs_check = False
            self._watchdog.watch(wrapper)
            usable = wrapper.is_usable()
            self._watchdog.release(wrapper)
            if not usable:
                self.replace()
                return
        # After a failover, the old primary may go on answering, and refuse every job's writes.
        if self._must_write and is_read_only(wrapper):
            self.replace()

    def is_unused(self) -> bool:
        """Whether it has never connected and is as it was made, so that nothing needs doing."""
        try:
            return not self._has_connected and self._attributes == self._saved
        except Exception:  # Not every value can be compared.
            return False

    def open(self, *, was_idle: bool) -> None:
        """Make sure that it has a working session, for a `BorrowedConnection`."""
        self.check(was_idle=was_idle)
        if self.wrapper.connection is None:
            self.wrapper.connect()
            if self.watch:
                self.watch.remember_search_path()

    def session_is_changed(self) -> bool:
        return self.watch is not None and (self._tainted or self.watch.is_changed())

    def clean(self, *, may_connect: bool) -> bool:
        """After a job: undo what it left. Return whether that was an open transaction."""
        wrapper, watch = self.wrapper, self.watch
        if not self._has_connected:
            if self._is_changed():
                self.replace()
            return False
        wrapper.queries_log.clear()
        driver = wrapper.connection
        if driver is None or driver is not self._saved["connection"]:
            self.replace()
            return False
        try:
            left_open = in_transaction(wrapper)
        except wrapper.Database.Error:  # The handler closed it behind Django's back.
            self.replace()
            return False
        if left_open or not (watch or is_in_memory(wrapper)):
            # Only PostgreSQL's sessions are watched. Others end with the job, as with a request.
            self.replace()
        elif watch and (self._tainted or (watch.is_changed() and not self._undo(watch))):
            self.replace()
            if may_connect:
                self._connect_clean()
        elif self._is_changed():
            self._restore()
        return left_open

    def _undo(self, watch: SessionWatch) -> bool:
        self._watchdog.watch(self.wrapper)
        undone = watch.undo()
        self._watchdog.release(self.wrapper)
        if apps.is_installed("django.contrib.contenttypes"):  # Each schema has its own ids.
            apps.get_model("contenttypes", "ContentType").objects.clear_cache()
        return undone

    def _restore(self) -> None:
        self._needs_check = self.wrapper.errors_occurred
        for name in self._attributes.keys() - self._saved.keys():
            del self._attributes[name]
        self._attributes.update(copy_containers(self._saved))

    def _connect_clean(self) -> None:
        """Connect before the next job can change the wrapper, or that job too would taint it."""
        try:
            self.wrapper.ensure_connection()
            if self.watch:
                self._watchdog.watch(self.wrapper)
                self.watch.remember_search_path()
        except Exception:  # The next job connects for itself, and reports the error.
            self.replace()
        else:
            self._watchdog.release(self.wrapper)

    def replace(self) -> None:
        self.close()
        self._create()

    def close(self) -> None:
        if self.watch and self.watch.is_changed():
            self._watchdog.watch(self.wrapper)
            self.watch.discard()
        self._watchdog.release(self.wrapper)
        self._end_watch()
        with suppress(Exception):
            self.wrapper.close()

    def _end_watch(self) -> None:
        if self.watch:
            self.watch.end()

"""Noticing what is done to a PostgreSQL session, with no round trip, and undoing it.

Django's `execute_wrappers` miss raw cursors and the driver's connection. Every statement passes
through one of a few methods of psycopg's cursors, so a runner wraps those.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from operator import attrgetter
from typing import Any
from weakref import WeakSet

import psycopg
from psycopg import pq, sql

from .session_changes import Change, StatementReader

_ROUTINES = b"""
    SELECT proname, CASE prosrc WHEN '' THEN pg_get_functiondef(oid) ELSE prosrc END
    FROM pg_proc WHERE oid >= 16384 AND prokind IN ('f', 'p')
    UNION ALL
    SELECT relname, proname FROM pg_trigger
    JOIN pg_class ON pg_class.oid = tgrelid JOIN pg_proc ON pg_proc.oid = tgfoid
    WHERE NOT tgisinternal"""
# What DISCARD ALL does, in statements that can share a message with others.
_DISCARD = """RESET ALL; RESET SESSION AUTHORIZATION; RESET ROLE; CLOSE ALL; DEALLOCATE ALL;
    UNLISTEN *; SELECT pg_advisory_unlock_all(); DISCARD TEMP"""
_driver_options = attrgetter(
    "_autocommit",
    "_read_only",
    "_deferrable",
    "_isolation_level",
    "row_factory",
    "cursor_factory",
    "server_cursor_factory",
    "prepare_threshold",
)

_watches: dict[object, "SessionWatch"] = {}
_readers: dict[tuple[bytes, ...], StatementReader] = {}
_connections: WeakSet[psycopg.Connection[Any]] = WeakSet()
_opened = 0


class SessionWatch:
    """One connection. Until `begin`, what is sent on it is the project's own set-up."""

    def __init__(self, driver: psycopg.Connection[Any]) -> None:
        self.driver = driver
        self._changes: set[Change] = set()
        self._cursors: list[psycopg.ServerCursor[Any]] = []
        self._set_up: list[str] = []
        self._reader = StatementReader()
        self._options: object = None
        self._search_path: str | None = None
        _watches[driver.pgconn] = self

    def begin(self) -> None:
        pgconn = self.driver.pgconn
        if (database := (pgconn.host, pgconn.port, pgconn.db)) not in _readers:
            with suppress(psycopg.Error):  # The catalog may be hidden from this role.
                _readers[database] = StatementReader((a, b) for a, b in self._send(_ROUTINES))
        self._reader = _readers.get(database, self._reader)
        self._options = _driver_options(self.driver)
        self._changes.clear()
        self._note_calls(self.driver, "add_notice_handler", "add_notify_handler")
        self._note_calls(self.driver.adapters, "register_loader", "register_dumper")

    def end(self) -> None:
        _watches.pop(self.driver.pgconn, None)

    def note(self, cursor: Any, query: Any, params: Any) -> None:
        """Called before each statement is sent."""
        if isinstance(cursor, psycopg.ServerCursor):
            self._cursors = [*(other for other in self._cursors if not other.closed), cursor]
        try:
            change = self._reader.change(query if type(query) is str else _text(query, cursor))
            if self._options is None and change in {"setting", "search_path"}:
                self._set_up.append(psycopg.ClientCursor(self.driver).mogrify(query, params))
        except Exception:  # If the statement is malformed, the driver will say so.
            change = "other"
        if change:
            self._changes.add(change)

    def note_other(self) -> None:
        self._changes.add("other")

    def is_changed(self) -> bool:
        if self._cursors:
            self._cursors = [cursor for cursor in self._cursors if not cursor.closed]
        if self._cursors or _driver_options(self.driver) != self._options:
            self.note_other()
        return bool(self._changes)

    def only_search_path_is_changed(self) -> bool:
        return self._changes == {"search_path"}

    def search_path(self) -> str:
        [(path,)] = self._send(b"SHOW search_path")
        return path

    def set_search_path(self, path: str) -> None:
        self._changes.add("search_path")
        statement = sql.SQL("SELECT set_config('search_path', {}, false)")
        self._send(statement.format(path).as_bytes(self.driver))

    def remember_search_path(self) -> None:
        self._search_path = self.search_path()

    def undo(self) -> bool:
        """Return whether the session is as it was set up. If not, it must be closed.

        Projects with a schema for each tenant set the search path in every job, so that alone is
        put back in place.
        """
        with suppress(psycopg.Error):
            if self.only_search_path_is_changed() and self._search_path is not None:
                self.set_search_path(self._search_path)
                self._changes.clear()
        return not self._changes

    def discard(self) -> None:
        """Empty a session that is about to be closed.

        The server frees a closed session's locks only a moment later. A pooler does not close it at
        all but lends it to others, so the project's settings are made again in the same message.
        """
        with suppress(psycopg.Error):
            if self.driver.pgconn.transaction_status == pq.TransactionStatus.ACTIVE:
                return
            if self.driver.pgconn.transaction_status != pq.TransactionStatus.IDLE:
                self._send(b"ROLLBACK")
            self._send("\n;".join([_DISCARD, *self._set_up]).encode())

    def _send(self, statement: bytes) -> list[tuple[str, ...]]:
        """Past the driver's cursors, which would begin a transaction if autocommit is off."""
        result = self.driver.pgconn.exec_(statement)
        if result.status == pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result)
        columns = range(result.nfields)
        return [
            tuple((result.get_value(row, n) or b"").decode(errors="replace") for n in columns)
            for row in range(result.ntuples)
        ]

    def _note_calls(self, target: object, *names: str) -> None:
        def noting(method: Callable[..., object]) -> Callable[..., object]:
            def call(*args: object, **kwargs: object) -> object:
                self.note_other()
                return method(*args, **kwargs)

            return call

        for name in names:
            setattr(target, name, noting(getattr(target, name)))


def connections_open() -> int:
    """How many connections to PostgreSQL this process has, Django's or not."""
    while True:
        with suppress(RuntimeError):  # Another thread has just opened one.
            return sum(not connection.closed for connection in _connections)


def connections_opened() -> int:
    """How many it has opened so far."""
    return _opened


@cache
def watch_driver() -> None:
    """Wrap psycopg's methods, for the whole process."""
    for name in ("execute", "executemany", "stream", "copy"):
        setattr(psycopg.Cursor, name, _watched(getattr(psycopg.Cursor, name)))
    psycopg.ServerCursor.execute = _watched(psycopg.ServerCursor.execute)  # type: ignore[method-assign]
    initialize = psycopg.Connection.__init__

    @wraps(initialize)
    def counted(connection: Any, *args: Any, **kwargs: Any) -> None:
        global _opened  # noqa: PLW0603
        initialize(connection, *args, **kwargs)
        _connections.add(connection)
        _opened += 1

    psycopg.Connection.__init__ = counted  # type: ignore[method-assign, assignment]


def _watched(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def watched(cursor: Any, *args: Any, **kwargs: Any) -> Any:
        if watch := _watches.get(cursor.connection.pgconn):
            query = args[0] if args else kwargs.get("query", kwargs.get("statement"))
            watch.note(cursor, query, args[1] if len(args) > 1 else kwargs.get("params"))
            if kwargs and kwargs.get("prepare"):
                watch.note_other()
        return method(cursor, *args, **kwargs)

    return watched


def _text(query: Any, cursor: Any) -> str:
    if isinstance(query, bytes):
        return query.decode(errors="replace")
    return str(query if isinstance(query, str) else query.as_string(cursor))

"""One message to PostgreSQL, sent through the project's wrappers, and the results that are ours.

An `execute_wrapper` may put statements before or after ours, send others on the same cursor, and
move the cursor. So a Message joins them as the innermost wrapper, where it sees the SQL that is
really sent, and reads the results before anyone else can.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.db import ProgrammingError
from django.db.backends.utils import CursorWrapper
from psycopg import ClientCursor
from psycopg.adapt import AdaptersMap
from psycopg.postgres import adapters as default_adapters
from psycopg.postgres import types
from psycopg.pq import Format, TransactionStatus
from psycopg.types.numeric import FloatLoader

from .base import Row

_READ_COMMITTED = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"
# The column of an extra result that separates ours from those that a wrapper has appended.
_END = "leasejobs_end"
_NUMERIC = types["numeric"].oid
_FLOAT_LOADER = default_adapters.get_loader(types["float8"].oid, Format.TEXT)


class Result(NamedTuple):
    rows: list[Row] | None  # None if the statement returns no columns
    changed: int | None  # None if it is no INSERT, UPDATE or DELETE


class Message:
    """`text` has `count` statements.

    With `read_committed`, a transaction that begins with this message has that isolation level.
    """

    def __init__(self, text: str, values: Row, count: int, *, read_committed: bool) -> None:
        self._text, self._values, self._count = text, values, count
        self._read_committed = read_committed
        self._cursor: Any = None
        self._results: list[Result] = []
        self._recognised = False

    def send(self, connection: Any, cursor: CursorWrapper) -> list[Result]:
        self._cursor = _driver_cursor(cursor)
        connection.execute_wrappers.append(self._execute)
        try:
            cursor.execute(self._text, self._values)
        finally:
            connection.execute_wrappers.remove(self._execute)
        if not self._results:
            raise ProgrammingError(
                "An execute_wrapper did not run a statement of django-leasejobs, or hid its error."
            )
        return self._results[-self._count :]

    def _execute(
        self, execute: Callable[..., Any], sql: Any, params: Any, many: bool, context: Any
    ) -> Any:
        wrapper = context["cursor"]
        if isinstance(wrapper.cursor, CursorWrapper) or _driver_cursor(wrapper) is not self._cursor:
            return execute(sql, params, many, context)
        ours = False
        if isinstance(sql, str):
            before, found, after = sql.partition(self._text)
            ours = bool(found)
            if ";" in after:
                sql = f'{before}{found}; SELECT NULL AS "{_END}"{after}'
            if self._read_committed and _is_idle(self._cursor):
                sql = f"{_READ_COMMITTED};{sql}"  # It must come before a wrapper's statements too.
        if not isinstance(self._cursor, ClientCursor):
            # The server binds parameters only for a single statement.
            self._cursor = wrapper.cursor = ClientCursor(self._cursor.connection)
        if self._cursor.adapters.get_loader(_NUMERIC, Format.TEXT) is not _FLOAT_LOADER:
            read_numeric_as_float(self._cursor.adapters)
        returned = execute(sql, params, many, context)
        # If a wrapper has rewritten our text, the last thing that it sends must be ours.
        if ours or not self._recognised:
            self._results, self._recognised = _read(self._cursor), ours
        return returned


def read_numeric_as_float(adapters: AdaptersMap) -> None:
    """See `Postgres.epoch`. Doing this once for a session saves doing it for each cursor."""
    adapters.register_loader(_NUMERIC, FloatLoader)


def _read(cursor: Any) -> list[Result]:
    results = []
    while not ((result := cursor.pgresult).nfields == 1 and result.fname(0) == _END.encode()):
        rows = cursor.fetchall() if result.nfields else None
        wrote = result.command_status.startswith((b"INSERT", b"UPDATE", b"DELETE"))
        results.append(Result(rows, cursor.rowcount if wrote else None))
        if not cursor.nextset():
            if rows:
                cursor.scroll(0, "absolute")  # A wrapper may want to read them too.
            break
    return results


def _driver_cursor(cursor: Any) -> Any:
    while hasattr(cursor, "cursor"):
        cursor = cursor.cursor
    return cursor


def _is_idle(cursor: Any) -> bool:
    return bool(cursor.connection.pgconn.transaction_status == TransactionStatus.IDLE)

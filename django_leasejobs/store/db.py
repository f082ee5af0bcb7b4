"""One way to run a statement, and the few phrases that PostgreSQL and SQLite spell differently."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

from django.db import OperationalError, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper

from django_leasejobs import conf
from django_leasejobs.durations import sqlite_instant

Row = tuple[Any, ...]

_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_LONGEST_TIMEOUT_MS = 2**31 - 1
_IN_FAILED_TRANSACTION = 3  # libpq's PQTRANS_INERROR


class Given(NamedTuple):
    """Rows from Python as a table named `given`: its SQL, and the parameters that it needs."""

    sql: str
    params: dict[str, str]
    size: int


class Postgres:
    """The jobs database. Statements take named parameters, and see one instant as `now`."""

    postgres = True
    now = "statement_timestamp()"
    greatest = "greatest"
    least = "least"

    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        self.connection = connection
        # How many rows the last INSERT, UPDATE or DELETE changed.
        self.changed = 0

    def after(self, seconds: str) -> str:
        return f"({self.now} + make_interval(secs => {seconds}))"

    def epoch(self, instant: str) -> str:
        return f"date_part('epoch', {instant})"

    def seconds_until(self, instant: str) -> str:
        return f"({self.epoch(instant)} - {self.epoch(self.now)})"

    def instant(self, parameter: str) -> str:
        return f"CAST({parameter} AS timestamptz)"

    def size(self, text: str) -> str:
        return f"octet_length({text})"

    def lock(self, how: str = "FOR NO KEY UPDATE SKIP LOCKED") -> str:
        return how

    def among(self, column: str, query: str) -> str:
        """`column IN (query)`, in the form that the planner always answers from the index."""
        return f"{column} = ANY(ARRAY({query}))"

    def listed(self, parameter: str, kind: str = "text") -> str:
        """A query for the items of a list that is passed as a parameter."""
        return f"SELECT CAST(json_array_elements_text(CAST({parameter} AS json)) AS {kind})"

    def given(self, rows: Sequence[Sequence[Any]], **columns: str) -> Given:
        """`rows` as a table. `columns` maps each name to its PostgreSQL type."""
        params: dict[str, str] = {}
        selected = []
        for (name, kind), values in zip(columns.items(), zip(*rows, strict=True), strict=True):
            if values.count(None) == len(values) and params:
                selected.append(f"CAST(NULL AS {kind}) AS {name}")
            else:
                params[name] = _json(values)
                selected.append(f"CAST({name} AS {kind}) AS {name}")
        arrays = ", ".join(f"json_array_elements_text(CAST(%({n})s AS json))" for n in params)
        source = f"ROWS FROM ({arrays}) AS arrays ({', '.join(params)})"
        return Given(f"(SELECT {', '.join(selected)} FROM {source}) AS given", params, len(rows))

    def read(self, statement: str, /, **params: object) -> list[Row]:
        return self._run(statement, params)

    def write(self, *statements: str, **params: object) -> list[Row]:
        """Run the statements in one transaction. Return the rows of the last that gives rows."""
        return self._run(";".join(statements), params)

    def setting(self, name: str, value: object) -> tuple[list[str], list[str]]:
        """The statements to send before and after others, for a setting to hold only for those."""
        change = f"SET LOCAL {name} = {value}"
        if not self.connection.in_atomic_block:
            return [change], []
        copy = "SELECT FROM set_config('{}', current_setting('{}'), true)".format
        return [copy(f"leasejobs.{name}", name), change], [copy(name, f"leasejobs.{name}")]

    def patience(self, seconds: float) -> tuple[list[str], list[str]]:
        """The `setting` under which a longer wait for a lock is an error that `is_locked`."""
        return self.setting("lock_timeout", int(seconds * 1000))

    def _run(self, sql: str, params: dict[str, Any]) -> list[Row]:
        if "LIMIT" in sql:
            # It must stop early. Told by stale statistics that few rows match, the planner may
            # choose a bitmap scan, which reads them all.
            before, after = self.setting("enable_bitmapscan", "off")
            sql = ";".join([*before, sql, *after])
        rows = []
        with self._cursor() as cursor:
            cursor.execute(sql, self.adapted(params))
            raw = cursor.cursor
            while True:
                if raw.pgresult.nfields:
                    rows = raw.fetchall()
                if not raw.statusmessage.startswith(("SELECT", "SET")):
                    self.changed = raw.rowcount
                if not raw.nextset():
                    return rows

    def _cursor(self) -> CursorWrapper:
        connection: Any = self.connection
        if not connection.features.uses_server_side_binding:
            return self.connection.cursor()
        # The server binds and prepares only single statements, so ours are bound here.
        from django.db.backends.postgresql.base import Cursor

        connection.ensure_connection()
        with connection.wrap_database_errors:
            raw = Cursor(connection.connection)  # type: ignore[call-arg]
        cursor: CursorWrapper = connection._prepare_cursor(raw)
        return cursor

    def adapted(self, params: dict[str, Any]) -> dict[str, Any]:
        return {k: _json(v) if type(v) is list else v for k, v in params.items()}

    @contextmanager
    def transaction(self, *, idle: float | None = None, tag: str = "") -> Iterator[None]:
        """A transaction of several messages, which the server ends if its client falls silent.

        `idle` is how long it may be silent, one lease by default. `tag` shows in pg_stat_activity.
        Inside another transaction it is a savepoint, and those limits are its owner's to set.
        """
        outermost = not self.connection.in_atomic_block
        with transaction.atomic(using=self.connection.alias):
            if outermost:
                self._begin(conf.config().lease if idle is None else idle, tag)
            yield
            self.check_unbroken()

    def _begin(self, idle: float, tag: str) -> None:
        self.write(
            "SELECT set_config('idle_in_transaction_session_timeout', %(ms)s, true)"
            + (", set_config('application_name', %(tag)s, true)" if tag else ""),
            ms=str(min(int(idle * 1000), _LONGEST_TIMEOUT_MS)),
            tag=tag,
        )

    def check_unbroken(self) -> None:
        """Raise if the transaction can only roll back, which Django would do without a word."""
        if self.connection.needs_rollback or self._failed():
            raise transaction.TransactionManagementError(
                "A database error was caught inside the transaction, so none of it can commit. "
                "Put the statement that may fail in a transaction.atomic() block of its own."
            )

    def _failed(self) -> bool:
        return bool(self.connection.connection.info.transaction_status == _IN_FAILED_TRANSACTION)


class SQLite(Postgres):
    """The same statements on SQLite, where one writer at a time stands in for row locks."""

    postgres = False
    now = "%(now)s"
    greatest = "max"
    least = "min"

    def after(self, seconds: str) -> str:
        # In whole microseconds, since SQLite's own date arithmetic rounds to milliseconds.
        now = f"strftime('%%s', substr({self.now}, 1, 19)) * 1000000 + substr({self.now}, 21)"
        later = f"({now} + CAST(round(({seconds}) * 1000000) AS integer))"
        return f"(datetime({later} / 1000000, 'unixepoch') || printf('.%%06d', {later} %% 1000000))"

    def epoch(self, instant: str) -> str:
        return f"(strftime('%%s', substr({instant}, 1, 19)) + substr({instant}, 20))"

    def instant(self, parameter: str) -> str:
        return parameter

    def size(self, text: str) -> str:
        return f"length({text})"

    def lock(self, how: str = "") -> str:
        return ""

    def among(self, column: str, query: str) -> str:
        return f"{column} IN ({query})"

    def listed(self, parameter: str, kind: str = "text") -> str:
        return f"SELECT value FROM json_each({parameter})"

    def given(self, rows: Sequence[Sequence[Any]], **columns: str) -> Given:
        selected = (f"json_extract(value, '$[{i}]') AS {name}" for i, name in enumerate(columns))
        sql = f"(SELECT {', '.join(selected)} FROM json_each(%(given)s)) AS given"
        return Given(sql, {"given": _json(rows)}, len(rows))

    def setting(self, name: str, value: object) -> tuple[list[str], list[str]]:
        return [], []

    def read(self, statement: str, /, **params: object) -> list[Row]:
        return self._each([statement], params)

    def write(self, *statements: str, **params: object) -> list[Row]:
        if self.connection.in_atomic_block:
            return self._each(statements, params)
        with self.transaction():
            return self._each(statements, params)

    def _each(self, statements: Sequence[str], params: dict[str, Any]) -> list[Row]:
        values = self.adapted(params) | {"now": datetime.now(UTC)}
        values |= {k: sqlite_instant(v) for k, v in values.items() if isinstance(v, datetime)}
        rows = []
        with self.connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement, values)
                if cursor.description:
                    rows = cursor.fetchall()
                self.changed = cursor.rowcount
        return rows

    def _begin(self, idle: float, tag: str) -> None:
        # A transaction that reads first is refused the write lock rather than made to wait for it.
        if self.connection.alias == conf.alias():
            self._each(["DELETE FROM leasejobs_queue WHERE false"], {})

    def _failed(self) -> bool:
        return False


Database = Postgres


def database(alias: str | None = None) -> Database:
    """The jobs database, on this thread's connection."""
    connection = connections[alias or conf.alias()]
    return SQLite(connection) if connection.vendor == "sqlite" else Postgres(connection)


def is_locked(error: BaseException) -> bool:
    """Whether a statement gave up waiting for someone else's lock."""
    cause = error.__cause__
    sqlite_busy = getattr(cause, "sqlite_errorname", "").startswith("SQLITE_BUSY")
    return sqlite_busy or getattr(cause, "sqlstate", None) == "55P03"


@contextmanager
def giving_way() -> Iterator[None]:
    """Leave the block, with no error, where a statement gives up waiting for a lock."""
    try:
        yield
    except OperationalError as error:
        if not is_locked(error):
            raise


def is_unmigrated(error: BaseException) -> bool:
    """Whether a table or a column is missing."""
    state = getattr(error.__cause__, "sqlstate", None)
    return state in {"42P01", "42703"} or "no such " in str(error)


def clock(db: Database | None = None) -> datetime:
    """The database's time, which is the only one that is stored."""
    db = db or database()
    return from_epoch(db.read(f"SELECT {db.epoch(db.now)}")[0][0])


def from_epoch(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def distinct(name: str, column: str, condition: str, after: str = "''") -> str:
    """A recursive CTE `name(value)` of a job column's values, at one index probe for each.

    It ends with a NULL. An index must lead with the column, after any that `condition` fixes.
    """
    # Not min(), which reads every row when statistics say that there are none.
    where, first = f"FROM leasejobs_job WHERE {condition}", f"ORDER BY {column} LIMIT 1"
    return f"""{name} (value) AS (
        SELECT (SELECT {column} {where} AND {column} > {after} {first})
        UNION ALL
        SELECT (SELECT {column} {where} AND {column} > {name}.value {first})
        FROM {name} WHERE {name}.value IS NOT NULL)"""

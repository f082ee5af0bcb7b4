"""How a statement runs on PostgreSQL, and the few phrases that SQLite spells differently."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.db import transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper

from django_leasejobs import conf

Row = tuple[Any, ...]

to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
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
                params[name] = to_json(values)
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
        if self.connection.get_autocommit():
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
        return {k: to_json(v) if type(v) is list else v for k, v in params.items()}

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

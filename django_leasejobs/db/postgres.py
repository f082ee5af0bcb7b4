"""How statements are spelled and sent on PostgreSQL."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from weakref import WeakSet

from django.db import DataError
from django.db.backends.utils import CursorWrapper

from django_leasejobs import conf

from .base import Database, Row, RowTable
from .errors import suppress_lock_timeout
from .planner import Planner

# The driver's connections that `session.prepare_session` has set up to keep plans.
prepared_sessions: WeakSet[object] = WeakSet()

_to_json = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, separators=(",", ":"), default=datetime.isoformat
).encode
_LONGEST_TIMEOUT_MS = 2**31 - 1
_IN_FAILED_TRANSACTION = 3  # libpq's PQTRANS_INERROR


class Postgres(Database):
    now = "statement_timestamp()"
    greatest, least = "greatest", "least"
    epoch = "date_part('epoch', {})".format
    instant = "CAST({} AS timestamptz)".format
    start_of = f"date_trunc({{}}, {now}, 'UTC')".format
    size = "octet_length({})".format
    lock = "{}".format
    among = "{} = ANY(ARRAY({}))".format
    listed = "SELECT CAST(json_array_elements_text(CAST({} AS json)) AS {})".format
    # The second condition is redundant, but lets the primary key answer whatever statistics say.
    same_job = f"id = job_id AND {among('id', listed('%(job_id)s', 'bigint'))}"
    json_length = "json_array_length(CAST({} AS json))".format
    json_keys = "ARRAY(SELECT json_object_keys(CAST({} AS json)))".format
    first_of_each = """
        SELECT id FROM {}, LATERAL (
            SELECT id FROM leasejobs_job WHERE {}
            ORDER BY {} LIMIT room FOR UPDATE SKIP LOCKED) AS first""".format
    bad_json = DataError
    can_notify = True
    many_rows = 50

    def after(self, seconds: str) -> str:
        return f"({self.now} + make_interval(secs => {seconds}))"

    def table(self, rows: Sequence[Sequence[Any]], /, **columns: str) -> RowTable:
        params: dict[str, str] = {}
        selected = []
        for (name, kind), values in zip(columns.items(), zip(*rows, strict=True), strict=True):
            if values.count(None) == len(values) and params:
                selected.append(f"CAST(NULL AS {kind}) AS {name}")
            else:
                params[name] = _to_json(values)
                selected.append(f"CAST({name} AS {kind}) AS {name}")
        arrays = ", ".join(f"json_array_elements_text(CAST(%({n})s AS json))" for n in params)
        query = f"SELECT {', '.join(selected)} FROM ROWS FROM ({arrays})"
        return RowTable(f"({query} AS arrays ({', '.join(params)})) AS incoming", params, len(rows))

    def read(self, statement: str, /, *, planner: Planner = (), **params: Any) -> list[Row]:
        return self.write(statement, planner=planner, **params)

    def write(
        self, *sql: str, planner: Planner = (), lock_timeout: float | None = None, **params: Any
    ) -> list[Row]:
        settings: dict[str, object] = dict.fromkeys(planner, "off")
        if lock_timeout is not None:
            settings["lock_timeout"] = int(lock_timeout * 1000)
        for name, value in settings.items():
            before, after = self.local_setting(name, value)
            sql = (*before, *sql, *after)
        rows = []
        with self._cursor() as cursor:
            cursor.execute(";".join(sql), _with_json(params))
            raw = cursor.cursor
            while True:
                if raw.pgresult.nfields:
                    rows = raw.fetchall()
                if not raw.statusmessage.startswith(("SELECT", "SET")):
                    self.changed = raw.rowcount
                if not raw.nextset():
                    return rows

    def try_write(self, *sql: str, lock_timeout: float, **params: Any) -> list[Row] | None:
        if not self.connection.in_atomic_block:  # A timeout would break the caller's transaction.
            with suppress_lock_timeout():
                return self.write(*sql, lock_timeout=lock_timeout, **params)
        return None

    def write_prepared(self, sql: str, /, *, planner: Planner, **params: Any) -> list[Row]:
        connection: Any = self.connection
        if connection.connection not in prepared_sessions:
            return self.write(sql, planner=planner, **params)
        from psycopg import Cursor

        # Only a single statement can be prepared, so the session's planner settings apply.
        with connection.wrap_database_errors:
            bound_by_server = Cursor(connection.connection)
        with connection.make_cursor(bound_by_server) as cursor:
            cursor.execute(sql, _with_json(params))
            return list(cursor.fetchall())

    def local_setting(self, name: str, value: object) -> tuple[list[str], list[str]]:
        """The statements to send before and after others, so that a setting holds only for them."""
        change = f"SET LOCAL {name} = {value}"
        if self.connection.get_autocommit():
            return [change], []
        copy = "SELECT FROM set_config('{}', current_setting('{}'), true)".format
        return [copy(f"leasejobs.{name}", name), change], [copy(name, f"leasejobs.{name}")]

    def advisory_lock(self, space: int, number: str, source: str = "") -> list[str]:
        return [f"SELECT pg_advisory_xact_lock({space}, {number}){source and ' FROM '}{source}"]

    def read_committed(self) -> list[str]:
        statement = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"
        return [] if self.connection.in_atomic_block else [statement]

    def reserve_job_ids(self, count: int) -> list[int]:
        statement = """
            SELECT nextval(sequence)
            FROM CAST(pg_get_serial_sequence('leasejobs_job', 'id') AS regclass) AS sequence,
                generate_series(1, %(count)s)"""
        return [job_id for (job_id,) in self.read(statement, count=count)]

    def estimate_rows(self, query: str, /, **params: Any) -> int:
        [plan] = self.value(f"EXPLAIN (FORMAT JSON) {query}", **params)
        return int(plan["Plan"]["Plan Rows"])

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

    def _begin(self, idle: float | None, tag: str) -> None:
        seconds = conf.config().lease if idle is None else idle
        self.write(
            "SELECT set_config('idle_in_transaction_session_timeout', %(ms)s, true)"
            + (", set_config('application_name', %(tag)s, true)" if tag else ""),
            ms=str(min(int(seconds * 1000), _LONGEST_TIMEOUT_MS)),
            tag=tag,
        )

    def _has_failed(self) -> bool:
        return bool(self.connection.connection.info.transaction_status == _IN_FAILED_TRANSACTION)


def _with_json(params: dict[str, Any]) -> dict[str, Any]:
    return {k: _to_json(v) if type(v) is list else v for k, v in params.items()}

"""How statements are spelled and sent on PostgreSQL."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from weakref import WeakSet

from django.db import DataError, IntegrityError, OperationalError

from django_leasejobs import conf

from .base import Database, Row, RowTable, Tag
from .errors import explain_taken_id, is_serialization_failure, suppress_lock_timeout
from .kept_plans import kept_plans
from .message import Message, Result
from .parameters import positional
from .piggyback import Piggyback
from .planner import KEEP_PLAN, OFF_FOR_KEPT_PLANS, Planner

# The driver's connections that have turned out to default to more than READ COMMITTED.
_strict_sessions: WeakSet[object] = WeakSet()

TAG_LOCKS = 0x6C6A7478  # "ljtx": separates our advisory locks from the project's
# A number for the database and the schema that hold the jobs.
INSTALLATION = """(hashtext(concat(current_database(), '.', (
    SELECT CAST(relnamespace AS regnamespace) FROM pg_class
    WHERE oid = to_regclass('leasejobs_job')))) & 2147483647)"""

_to_json = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, separators=(",", ":"), default=datetime.isoformat
).encode
_LONGEST_TIMEOUT_MS = 2**31 - 1
_IN_FAILED_TRANSACTION = 3  # libpq's PQTRANS_INERROR


class Postgres(Database):
    now = "statement_timestamp()"
    greatest, least = "greatest", "least"
    # An exact numeric, read as a float. The server would round a float8 by `extra_float_digits`.
    epoch = "extract(epoch FROM {})".format
    instant = "CAST({} AS timestamptz)".format
    start_of = f"date_trunc({{}}, {now}, 'UTC')".format
    size = "octet_length({})".format
    lock = "{}".format
    among = "{} = ANY(ARRAY({}))".format
    listed = "SELECT CAST(json_array_elements_text(CAST({} AS json)) AS {})".format
    # The second condition is redundant, but lets the primary key answer whatever statistics say.
    same_job = f"id = job_id AND {among('id', listed('%(job_id)s', 'bigint'))}"
    taken_key = "(key, name) WHERE key_held"
    json_length = "json_array_length(CAST({} AS json))".format
    json_keys = "ARRAY(SELECT json_object_keys(CAST({} AS json)))".format
    json_member = "(CAST({} AS json) -> '{}')".format
    first_of_each = """
        SELECT id FROM {}, LATERAL (
            SELECT id FROM leasejobs_job WHERE {}
            ORDER BY {} LIMIT room FOR UPDATE SKIP LOCKED) AS first""".format
    bad_json = DataError
    can_notify = can_piggyback = True
    many_rows = 50

    def after(self, seconds: str) -> str:
        return f"({self.now} + make_interval(secs => {seconds}))"

    def seconds_until(self, instant: str) -> str:
        return f"(date_part('epoch', {instant}) - date_part('epoch', {self.now}))"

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
        self,
        *sql: str,
        planner: Planner = (),
        lock_timeout: float | None = None,
        read_committed: bool = False,
        **params: Any,
    ) -> list[Row]:
        piggyback: Piggyback | None = params.get("piggyback")
        if passenger := piggyback and piggyback.take():
            sql, params = (*passenger.statements, *sql), passenger.params | params
            planner, read_committed = tuple(dict.fromkeys(planner + passenger.planner)), True
        before, main, after = self._with_settings(sql, planner, lock_timeout)
        results = self._commit((*before, *main, *after), params, read_committed=read_committed)
        if passenger:
            passenger.results.extend(results[len(before) :][: len(passenger.statements)])
        rows: list[Row] = []
        for result in results:
            rows = rows if result.rows is None else result.rows
            self.changed = self.changed if result.changed is None else result.changed
        return rows

    def _with_settings(
        self, sql: Sequence[str], planner: Planner, lock_timeout: float | None
    ) -> tuple[list[str], Sequence[str], list[str]]:
        """What to send before the statements, in their place, and after them."""
        session, settled = self.connection.connection, KEEP_PLAN
        if session is not None and (plans := kept_plans.get(session)):
            settled += OFF_FOR_KEPT_PLANS
            if KEEP_PLAN[0] in planner:
                sql = [plans.call(statement, planner, self.write) for statement in sql]
        off = [name for name in planner if name not in settled]
        settings = [self._local_setting(name, f"SET LOCAL {name} = off") for name in off]
        if lock_timeout is not None:
            settings.append(self.local_lock_timeout(lock_timeout))
        before = [statement for change, _ in settings for statement in change]
        return before, sql, [statement for _, undo in settings for statement in undo]

    def _commit(
        self, sql: Sequence[str], params: dict[str, Any], *, read_committed: bool
    ) -> list[Result]:
        """Send a message. One that is a transaction is repeated if its isolation was too strict."""
        if not (self.connection.autocommit or self.connection.get_autocommit()):
            return self._send(sql, params, read_committed=read_committed)
        read_committed = read_committed or self.connection.connection in _strict_sessions
        try:
            return self._send(sql, params, read_committed=read_committed)
        except OperationalError as error:
            if read_committed or not is_serialization_failure(error) or self._has_failed():
                raise
        _strict_sessions.add(self.connection.connection)
        return self._send(sql, params, read_committed=True)

    def try_write(self, *sql: str, lock_timeout: float, **params: Any) -> list[Row] | None:
        if not self.connection.in_atomic_block:  # A timeout would break the caller's transaction.
            with suppress_lock_timeout():
                return self.write(*sql, lock_timeout=lock_timeout, **params)
        return None

    def _send(
        self, sql: Sequence[str], params: dict[str, Any], *, read_committed: bool = False
    ) -> list[Result]:
        text, names = positional(";".join(sql))
        given = (params[name] for name in names)
        values = tuple([_to_json(value) if type(value) is list else value for value in given])
        message = Message(text, values, len(sql), read_committed=read_committed)
        connection = self.connection
        try:
            with connection.cursor() as cursor:
                return message.send(connection, cursor)
        except IntegrityError as error:
            explain_taken_id(error, connection.alias)
            raise

    def local_lock_timeout(self, seconds: float) -> tuple[list[str], list[str]]:
        """The statements to send before and after others, so that they wait no longer for a lock.

        They give up before any `statement_timeout`, whose error would not say that they waited.
        """
        most = f"least({milliseconds(seconds)}, ceil({current_limit('statement_timeout')} / 2))"
        return self._local_setting("lock_timeout", tighten("lock_timeout", most))

    def _local_setting(self, name: str, change: str) -> tuple[list[str], list[str]]:
        if self.connection.get_autocommit():
            return [change], []
        # In brackets, since wrappers take a message that starts with SELECT for a mere read.
        copy = "(SELECT FROM set_config('{}', current_setting('{}'), true))".format
        return [copy(f"leasejobs.{name}", name), change], [copy(name, f"leasejobs.{name}")]

    def advisory_lock(self, space: int, number: str, source: str = "") -> list[str]:
        return [f"SELECT pg_advisory_xact_lock({space}, {number}){source and ' FROM '}{source}"]

    def reserve_job_ids(self, count: int) -> list[int]:
        statement = """
            SELECT nextval(sequence)
            FROM CAST(pg_get_serial_sequence('leasejobs_job', 'id') AS regclass) AS sequence,
                generate_series(1, %(count)s)
            WHERE has_sequence_privilege(sequence, 'USAGE, UPDATE')"""
        return [job_id for (job_id,) in self.read(statement, count=count)]

    def estimate_rows(self, query: str, /, **params: Any) -> int:
        [plan] = self.value(f"EXPLAIN (FORMAT JSON) {query}", **params)
        return int(plan["Plan"]["Plan Rows"])

    def installation(self) -> int:
        return int(self.value(f"SELECT {INSTALLATION}"))

    def _begin(self, idle: float | None, tag: Tag | None, *, read_committed: bool) -> None:
        seconds = conf.config().lease if idle is None else idle
        sql = [tighten("idle_in_transaction_session_timeout", milliseconds(seconds))]
        if tag is not None:
            # The lock is shared, and never waited for. It shows the installation in pg_locks.
            number = INSTALLATION if tag.installation is None else tag.installation
            sql.append(f"""SELECT set_config('application_name', %(name)s, true),
                pg_advisory_xact_lock_shared({TAG_LOCKS}, {number})""")
        self.write(*sql, read_committed=read_committed, name=tag and tag.name)

    def _has_failed(self) -> bool:
        return bool(self.connection.connection.info.transaction_status == _IN_FAILED_TRANSACTION)


def milliseconds(seconds: float) -> int:
    """A time limit as PostgreSQL takes it. It is never 0, which means no limit."""
    return min(max(int(seconds * 1000), 1), _LONGEST_TIMEOUT_MS)


def tighten(name: str, most: int | str) -> str:
    """A statement that lowers a time limit to `most` ms for the transaction. It never raises it."""
    least = f"CAST(CAST(least({most}, {current_limit(name)}) AS integer) AS text)"
    return f"(SELECT FROM {least} AS ms WHERE set_config('{name}', ms, true) IS NOT NULL)"


def current_limit(name: str) -> str:
    """A time limit in milliseconds, or NULL if there is none."""
    return f"1000 * date_part('epoch', CAST(nullif(current_setting('{name}'), '0') AS interval))"

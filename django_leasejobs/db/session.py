"""The database server itself, and a coordinator's session with it."""

from typing import Any, NamedTuple
from weakref import WeakSet

from . import Database, database
from .postgres import Row

_own_sessions: WeakSet[object] = WeakSet()


class Session(NamedTuple):
    pid: int
    server_started: float


def uptime() -> float:
    """For how many seconds the database server has been running."""
    db = database()
    if not db.postgres:
        return float("inf")
    return float(db.read(f"SELECT -{db.seconds_until('pg_postmaster_start_time()')}")[0][0])


def session() -> Session:
    db = database()
    started = db.epoch("pg_postmaster_start_time()")
    return Session(*db.read(f"SELECT pg_backend_pid(), {started}")[0])


def was_cut_off(abandoned: Session, *, just_now: bool) -> bool:
    """Whether a session that fell silent had lost its way to the server, or was only slow.

    One that the server is still at work on is ended. `just_now`: it was closed a moment ago.
    """
    if session().server_started != abandoned.server_started:
        return True
    busy = "state = 'active' AND wait_event_type IS DISTINCT FROM 'Client'"
    statement = f"""
        SELECT CASE WHEN {busy} THEN pg_terminate_backend(pid) END FROM pg_stat_activity
        WHERE pid = %(pid)s AND pid <> pg_backend_pid() AND usename = current_user"""
    rows = database().write(statement, pid=abandoned.pid)
    # If it is gone so soon, the server has heard it close.
    return rows[0][0] is None if rows else not just_now


def prepare_session(lease: float) -> None:
    """Settings for a coordinator's session, where no pooler shares it with anyone."""
    db = database()
    db.write(
        # A server that cannot deliver a claim to a frozen worker holds its row locks meanwhile.
        "SELECT set_config('tcp_user_timeout', %(ms)s, false)",
        # Compiling would take longer than any of these statements.
        "SET jit = off",
        "SET default_transaction_isolation = 'read committed'",
        # A plan that is kept must not be one that suits only an empty table.
        "SET plan_cache_mode = force_generic_plan",
        "SET enable_seqscan = off",
        "SET enable_bitmapscan = off",
        ms=str(int(min(lease, 3600) * 1000)),
    )
    db.connection.connection.prepare_threshold = 0
    _own_sessions.add(db.connection.connection)


def write_prepared(db: Database, statement: str, **params: object) -> list[Row]:
    """As `db.write`. In a session of our own it is planned once, which halves a small claim."""
    connection: Any = db.connection
    if not db.postgres or connection.connection not in _own_sessions:
        return db.write(statement, **params)
    from psycopg import Cursor

    with connection.wrap_database_errors:
        bound_by_server = Cursor(connection.connection)
    with connection.make_cursor(bound_by_server) as cursor:
        cursor.execute(statement, db.adapted(params))
        rows: list[Row] = cursor.fetchall()
    return rows

"""The PostgreSQL server and its sessions: setting ours up, and ending those that are stale."""

from contextlib import suppress
from typing import NamedTuple

from django.db import ProgrammingError

from . import database
from .postgres import Postgres, prepared_sessions


class Session(NamedTuple):
    pid: int
    server_started: float


def uptime() -> float:
    """For how many seconds the database server has been running."""
    db = database()
    if not isinstance(db, Postgres):
        return float("inf")
    return float(db.value(f"SELECT -{db.seconds_until('pg_postmaster_start_time()')}"))


def session() -> Session:
    db = database()
    started = db.epoch("pg_postmaster_start_time()")
    [row] = db.read(f"SELECT pg_backend_pid(), {started}")
    return Session(*row)


def was_cut_off(abandoned: Session, *, just_now: bool) -> bool:
    """Whether a session that fell silent had lost its way to the server, or was only slow.

    If the server is still working for it, it is ended. `just_now`: it was closed a moment ago.
    """
    if session().server_started != abandoned.server_started:
        return True
    busy = "state = 'active' AND wait_event_type IS DISTINCT FROM 'Client'"
    statement = f"""
        SELECT CASE WHEN {busy} THEN pg_terminate_backend(pid) END FROM pg_stat_activity
        WHERE pid = %(pid)s AND pid <> pg_backend_pid() AND usename = current_user"""
    rows = database().write(statement, pid=abandoned.pid)
    # If it is gone so soon, the server has heard it close.
    return rows == [(None,)] if rows else not just_now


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
    prepared_sessions.add(db.connection.connection)


def end_tagged(tags: list[str]) -> None:
    """End the sessions whose open transaction has one of these tags."""
    db = database()
    if isinstance(db, Postgres):
        statement = f"""
            WITH stale AS MATERIALIZED (
                SELECT pid FROM pg_stat_activity
                WHERE datname = current_database() AND usename = current_user
                  AND application_name IN ({db.listed("%(tags)s", "text")}))
            SELECT pg_terminate_backend(pid) FROM stale"""
        with suppress(ProgrammingError):  # Not permitted: then their idle timeout ends them.
            db.write(statement, tags=tags)

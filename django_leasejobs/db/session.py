"""The PostgreSQL server and its sessions: setting ours up, and finding stale ones."""

from typing import NamedTuple

from . import database
from .kept_plans import KeptPlans, kept_plans
from .message import read_numeric_as_float
from .planner import OFF_FOR_KEPT_PLANS, STOP_EARLY
from .postgres import Postgres


class Session(NamedTuple):
    pid: int
    server_started: float


def server_uptime() -> float:
    """For how many seconds the database server has been running."""
    db = database()
    if not isinstance(db, Postgres):
        return float("inf")
    db = Postgres(db.connection)  # The server's own clock, even if a test has moved ours.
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
        WHERE pid = %(pid)s AND pid <> pg_backend_pid() AND usename = session_user"""
    # An assumed role may neither see nor end the sessions of the role that logged in.
    rows = database().write("SET LOCAL ROLE NONE", statement, pid=abandoned.pid)
    # If it is gone so soon, the server has heard it close.
    return rows == [(None,)] if rows else not just_now


def prepare_session(lease: float) -> None:
    """Settings for a coordinator's session, where no pooler shares it with anyone."""
    db = database()
    db.write(
        # A server that cannot deliver a claim to a frozen worker holds its row locks meanwhile.
        """SELECT set_config(name, CAST(least(%(ms)s, nullif(CAST(setting AS integer), 0)) AS text),
            false) FROM pg_settings WHERE name = 'tcp_user_timeout'""",
        "SET default_transaction_isolation = 'read committed'",
        # A plan that is kept must not be one that suits only an empty table.
        "SET plan_cache_mode = force_generic_plan",
        *(f"SET {name} = off" for name in OFF_FOR_KEPT_PLANS),
        ms=int(min(lease, 3600) * 1000),
    )
    read_numeric_as_float(db.connection.connection.adapters)
    kept_plans[db.connection.connection] = KeptPlans()


def oldest_snapshot(seconds: float, transactions: int) -> tuple[object, ...] | None:
    """What has kept vacuum waiting longest, if for `seconds`, or else for so many transactions.

    The row is (kind, name, pid, user, state, seconds, transactions). PostgreSQL hides the start
    and the state of other users' sessions, and a slot has neither. A vacuum holds back no other.
    Autovacuum is known by having no user, since only privileged roles see its `backend_type`.
    """
    db = database()
    if not isinstance(db, Postgres):
        return None
    db = Postgres(db.connection)  # The server's own clock, even if a test has moved ours.
    statement = f"""
        SELECT kind, name, pid, usename, state, -{db.seconds_until("began")}, behind FROM (
            SELECT 'session', application_name, pid, usename, state, xact_start,
                greatest(age(backend_xmin), age(backend_xid))
            FROM pg_stat_activity
            WHERE pid <> pg_backend_pid() AND usesysid IS NOT NULL
              AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
              AND (datname = current_database() OR datname IS NULL OR backend_xid IS NOT NULL)
            UNION ALL
            SELECT 'prepared', gid, NULL, owner, NULL, prepared, age(transaction)
            FROM pg_prepared_xacts
            UNION ALL
            SELECT 'slot', CAST(slot_name AS text), active_pid, NULL, NULL, NULL, age(xmin)
            FROM pg_replication_slots
        ) AS holders (kind, name, pid, usename, state, began, behind)
        WHERE behind IS NOT NULL
          AND coalesce(began < {db.after("-CAST(%(seconds)s AS float8)")}, behind > %(behind)s)
        ORDER BY behind DESC, began LIMIT 1"""
    rows = db.read(statement, planner=STOP_EARLY, seconds=seconds, behind=transactions)
    return next(iter(rows), None)

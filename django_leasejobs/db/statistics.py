"""What PostgreSQL knows about its own tables and vacuum. SQLite has no such figures."""

from typing import Any

from . import database
from .postgres import Postgres


def estimate_rows(query: str, **params: Any) -> int:
    """How many rows the planner expects a query to return. On SQLite, 0."""
    db = database()
    if not isinstance(db, Postgres):
        return 0
    [plan] = db.value(f"EXPLAIN (FORMAT JSON) {query}", **params)
    return int(plan["Plan"]["Plan Rows"])


def oldest_snapshot(seconds: float, transactions: int) -> tuple[object, ...] | None:
    """What has kept vacuum waiting longest, if for `seconds`, or else for so many transactions.

    The row is (kind, name, pid, user, state, seconds, transactions). PostgreSQL hides the start
    and the state of other users' sessions, and a slot has neither.
    """
    db = database()
    if not isinstance(db, Postgres):
        return None
    statement = f"""
        SELECT kind, name, pid, usename, state, -{db.seconds_until("began")}, behind FROM (
            SELECT 'session', application_name, pid, usename, state, xact_start,
                greatest(age(backend_xmin), age(backend_xid))
            FROM pg_stat_activity
            WHERE pid <> pg_backend_pid() AND backend_type IS DISTINCT FROM 'autovacuum worker'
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
    rows = db.read(statement, seconds=seconds, behind=transactions)
    return next(iter(rows), None)

"""Ending the jobs that were not started in time.

This finds them wherever they wait. One that is claimed first cannot store its start
(`leases.start`), and ends when it is released (`finish.record`).
"""

from datetime import datetime
from typing import Any, NamedTuple

from django_leasejobs.db import Database, database
from django_leasejobs.db.base import Row
from django_leasejobs.db.planner import STOP_EARLY

from . import notify
from .fragments import DUE_STATE
from .refusals import RefusedJobs, not_skipped, write_picked
from .undo import EXPIRED, IS_UNDOABLE, if_undoable

# The first two conditions are those of the index leasejobs_job_expiry.
_MAY_EXPIRE = "expires_at IS NOT NULL AND finished_at IS NULL AND leased_until IS NULL"


class Expired(NamedTuple):
    name: str
    had_started: bool
    # Whether it runs its undos before it ends.
    undoes: bool


def probe(db: Database) -> str:
    """A query for the seconds until the next waiting job expires."""
    return f"""
        SELECT {db.seconds_until("expires_at")} FROM leasejobs_job
        WHERE {_MAY_EXPIRE} ORDER BY expires_at LIMIT 1"""


def expire(limit: int, refused: RefusedJobs | None = None) -> list[Expired]:
    """Cancel waiting jobs whose time is up, and free keys and lines."""
    db = database()
    return _cancel(db, f"expires_at <= {db.now}", refused, limit=limit)


def expire_by(until: datetime, enqueued_by: datetime, limit: int) -> None:
    """`expire` for a test that treats `until` as the present.

    A job that was enqueued after `enqueued_by` has not waited that long, unless it is due too late.
    """
    db = database()
    waited = f"enqueued_at <= {db.instant('%(enqueued_by)s')} OR run_at > expires_at"
    condition = f"expires_at <= {db.instant('%(until)s')} AND ({waited})"
    _cancel(db, condition, None, until=until, enqueued_by=enqueued_by, limit=limit)


def _cancel(
    db: Database, condition: str, refused: RefusedJobs | None, **params: Any
) -> list[Expired]:
    late = f"""
        SELECT id FROM leasejobs_job
        WHERE {_MAY_EXPIRE} AND {condition} AND {not_skipped(db, refused)}
        ORDER BY expires_at LIMIT %(limit)s {db.lock("FOR NO KEY UPDATE SKIP LOCKED")}"""

    def cancel(picked: str, **params: Any) -> list[Row]:
        statement = f"""
            WITH picked AS MATERIALIZED ({picked})
            UPDATE leasejobs_job SET
                state = CASE WHEN {IS_UNDOABLE} THEN {DUE_STATE} ELSE 'cancelled' END,
                finished_at = CASE WHEN NOT {IS_UNDOABLE} THEN {db.now} END,
                key_held = key_held AND {IS_UNDOABLE}, {if_undoable(db)},
                cancel_reason = CASE WHEN {IS_UNDOABLE} THEN {EXPIRED} ELSE cancel_reason END,
                {notify.wake_waiter(db)}
            WHERE {db.among("id", "SELECT id FROM picked")}
            RETURNING name, attempts, state, line"""
        return db.write(statement, planner=STOP_EARLY, **params)

    rows = write_picked(late, cancel, refused, "expiry", **params)
    if any(line for *_, line in rows):
        notify.send(db, notify.LINE_IS_FREE)
    return [Expired(name, attempts > 0, state != "cancelled") for name, attempts, state, _ in rows]

"""Faster ways to send the protocol's statements. No guarantee depends on anything here."""

from typing import Any

from django_leasejobs.db import Database
from django_leasejobs.db.base import Row, RowTable
from django_leasejobs.db.planner import KEEP_PLAN, NO_NESTED_LOOP, STOP_EARLY, Planner

from .conflicts import Record, write_records

TURN_LOCKS = 0x6C6A7175  # "ljqu": separates our advisory locks from the project's
_LARGE_CLAIM = 40


def send_claim(db: Database, statement: str, **params: Any) -> list[Row]:
    """Large claims on a queue take turns."""
    planner = STOP_EARLY + KEEP_PLAN
    if params["limit"] >= _LARGE_CLAIM:
        # Large claims that overlap lock and recheck each other's rows, which costs more than
        # waiting. A turn lasts only while the server works. If it does not come, go without.
        turn = db.advisory_lock(TURN_LOCKS, "hashtext(%(queue)s)")
        wait = min(params["lease"] / 6, 5)
        rows = db.try_write(*turn, statement, lock_timeout=wait, planner=planner, **params)
        if rows is not None:
            return rows
    return db.write(statement, planner=planner, **params)


def write_joined(
    db: Database, rows: RowTable, *statements: str | Record, **params: Any
) -> list[Row]:
    """Run statements that join `rows` to a table, with the plan that suits their number."""
    planner: Planner = params.pop("planner", ()) + (NO_NESTED_LOOP if rows.size > 1 else ())
    return write_records(db, *statements, planner=planner, **rows.params, **params)


def try_without_skipping(db: Database, rows: RowTable, statement: str) -> bool:
    """Try a large write that does not skip locked rows. Return False if it wrote nothing.

    Skipping means locking each row first, and hardly ever is a row locked.
    """
    if rows.size < db.many_rows:
        return False
    written = db.try_write(statement, lock_timeout=0.01, planner=NO_NESTED_LOOP, **rows.params)
    return written is not None

"""Schedules and their records. Whoever changes a schedule's records holds its row lock."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, NamedTuple

from django_leasejobs.db import Database, database, from_epoch
from django_leasejobs.db.base import Row
from django_leasejobs.db.planner import STOP_EARLY

# The key of the index leasejobs_schedule_due. A broken schedule waits for its next try.
_DUE_AT = "coalesce(retry_at, next_run_at)"
_ACTIVE = "next_run_at IS NOT NULL"
# Seconds after which the server frees the locks of a client that froze.
_IDLE_TIMEOUT = 3.0
_BATCH_BYTES = 8 * 1024 * 1024
# How many of a schedule's latest records are searched for an unfinished job.
_RECENT = 100


class Locked(NamedTuple):
    """A schedule's row. `args`, `kwargs` and `meta` are encoded."""

    id: int
    name: str
    handler: str
    args: str
    kwargs: str
    queue: str
    priority: int | None
    cron: str
    every: float | None
    timezone: str
    catch_up: str
    overlap: str
    late_after: float
    error: str
    meta: str | None
    # Occurrences from here on are still to be settled.
    since: datetime


class Record(NamedTuple):
    id: int | None
    schedule_id: int
    outcome: str
    cron: str
    every: float | None
    timezone: str
    first_at: datetime
    last_at: datetime
    size: int | None
    job_id: int | None


_COLUMNS = ", ".join(name for name in Locked._fields if name != "since")


def transaction(db: Database) -> AbstractContextManager[None]:
    return db.transaction(idle=_IDLE_TIMEOUT)


def probe(db: Database) -> str:
    """A query for the seconds until a schedule is due."""
    return f"""
        SELECT {db.seconds_until(_DUE_AT)} FROM leasejobs_schedule
        WHERE {_ACTIVE} ORDER BY {_DUE_AT} LIMIT 1"""


def lock_due(db: Database, now: datetime, limit: int, leaving: list[int]) -> list[Locked]:
    """The schedules that have been due for longest, but none that another worker is firing."""
    size = f"{db.size('args')} + {db.size('kwargs')}"
    statement = f"""
        WITH picked AS MATERIALIZED (
            SELECT {_COLUMNS}, next_run_at, {_DUE_AT} AS due_at FROM leasejobs_schedule
            WHERE {_ACTIVE} AND {_DUE_AT} <= {db.instant("%(moment)s")}
              AND id NOT IN ({db.listed("%(leaving)s", "bigint")})
            ORDER BY {_DUE_AT} LIMIT %(limit)s {db.lock("FOR NO KEY UPDATE SKIP LOCKED")})
        SELECT {_COLUMNS}, {db.epoch("next_run_at")}
        FROM (SELECT *, sum({size}) OVER (ORDER BY due_at, id) - ({size}) AS ahead FROM picked)
            AS sized
        WHERE ahead < {_BATCH_BYTES} ORDER BY due_at, id"""
    rows = db.write(statement, moment=now, limit=limit, leaving=leaving, planner=STOP_EARLY)
    return [Locked._make((*columns, from_epoch(since))) for *columns, since in rows]


def lock(db: Database, ids: list[int], condition: str = "true") -> list[Locked]:
    """Lock these schedules, waiting for whoever holds them."""
    statement = f"""
        SELECT {_COLUMNS}, {db.epoch(f"coalesce(next_run_at, stopped_from, {db.now})")}
        FROM leasejobs_schedule WHERE {db.in_ids()} AND {condition}
        ORDER BY id {db.lock("FOR NO KEY UPDATE")}"""
    rows = db.write(statement, ids=ids)
    return [Locked._make((*columns, from_epoch(since))) for *columns, since in rows]


def advance(db: Database, rows: Sequence[tuple[int, datetime]]) -> None:
    """Set `next_run_at` for each (id, next occurrence), and clear its error."""
    _update(db, "next_run_at = moment, error = '', retry_at = NULL", rows, moment="timestamptz")


def defer(db: Database, rows: Sequence[tuple[int, str, datetime]]) -> None:
    """Store each (id, error, next try). Its occurrences stay due."""
    _update(db, "error = problem, retry_at = moment", rows, problem="text", moment="timestamptz")


def note_latest(db: Database, rows: Sequence[tuple[int, datetime, int]]) -> None:
    """Make each (id, occurrence, job) the schedule's latest and watch it, unless one is later."""
    table = db.table(rows, target="bigint", moment="timestamptz", job="bigint")
    update = f"""
        UPDATE leasejobs_schedule SET last_occurrence = moment, last_job_id = job
        FROM {table.sql} WHERE id = target AND coalesce(moment >= last_occurrence, true)"""
    watch = f"""
        INSERT INTO leasejobs_watchedjob (schedule_id, occurrence, job_id)
        SELECT target, moment, job FROM {table.sql}
        WHERE job = (SELECT last_job_id FROM leasejobs_schedule WHERE id = target)"""
    db.write(update, watch, **table.params)


def unwatch(db: Database, ids: list[int]) -> None:
    if ids:
        db.write(f"DELETE FROM leasejobs_watchedjob WHERE {db.in_ids()}", ids=ids)


def pause(db: Database, ids: list[int]) -> int:
    running = [(row.id, row.since) for row in lock(db, ids, "paused_at IS NULL")]
    changes = f"paused_at = {db.now}, stopped_from = moment, next_run_at = NULL, retry_at = NULL"
    _update(db, changes, running, moment="timestamptz")
    return len(running)


def resume(db: Database, rows: Sequence[tuple[int, datetime]]) -> None:
    """Resume each (id, next occurrence), unless it is retired."""
    changes = """paused_at = NULL,
        next_run_at = CASE WHEN retired_at IS NULL THEN moment END,
        stopped_from = CASE WHEN retired_at IS NOT NULL THEN moment END"""
    _update(db, changes, rows, moment="timestamptz")


def busy(db: Database, ids: list[int]) -> set[int]:
    """Those of these schedules that have an unfinished job."""
    statement = f"""
        SELECT id FROM leasejobs_schedule AS schedule WHERE {db.in_ids()} AND EXISTS (
            SELECT 1 FROM (
                SELECT job_id FROM leasejobs_occurrence WHERE schedule_id = schedule.id
                ORDER BY id DESC LIMIT {_RECENT}) AS recent
            WHERE (SELECT finished_at IS NULL FROM leasejobs_job WHERE id = recent.job_id))"""
    rows = db.read(statement, planner=STOP_EARLY, ids=ids) if ids else []
    return {schedule for (schedule,) in rows}


def taken(db: Database, rows: Sequence[tuple[int, datetime]]) -> list[Record]:
    """For each (id, moment), the records of occurrences from then on that had a job."""
    table = db.table(rows, target="bigint", moment="timestamptz")
    source = f"""{table.sql} JOIN leasejobs_occurrence ON schedule_id = incoming.target
        WHERE last_at >= moment AND outcome IN ('fired', 'backfilled', 'forgotten')"""
    return _records(db, source, **table.params)


def newest_records(db: Database, ids: list[int]) -> list[Record]:
    newest = f"""
        SELECT (SELECT id FROM leasejobs_occurrence WHERE schedule_id = schedule.id
                ORDER BY schedule_id DESC, id DESC LIMIT 1)
        FROM leasejobs_schedule AS schedule WHERE {db.in_ids()}"""
    source = f"leasejobs_occurrence WHERE {db.among('id', newest)}"
    return _records(db, source, planner=STOP_EARLY, ids=ids)


def extend_records(db: Database, records: Sequence[Record]) -> None:
    rows = [(record.id, record.last_at, record.size, record.job_id) for record in records]
    table = db.table(rows, target="bigint", moment="timestamptz", size="bigint", job="bigint")
    statement = f"""
        UPDATE leasejobs_occurrence SET last_at = moment, count = size, job_id = job
        FROM {table.sql} WHERE id = incoming.target"""
    db.write(statement, **table.params)


def add_records(db: Database, records: Sequence[Record]) -> None:
    columns = {
        "schedule_id": "bigint", "outcome": "text", "cron": "text", "every": "float8",
        "timezone": "text", "first_at": "timestamptz", "last_at": "timestamptz",
        "count": "bigint", "job_id": "bigint",
    }  # fmt: skip
    table = db.table(records, unused_id="bigint", **columns)
    names = ", ".join(columns)
    statement = f"INSERT INTO leasejobs_occurrence ({names}) SELECT {names} FROM {table.sql}"
    db.write(statement, **table.params)


def with_more_records(db: Database, ids: list[int], than: int) -> list[int]:
    statement = f"""
        SELECT id FROM leasejobs_schedule AS schedule WHERE {db.in_ids()} AND %(than)s < (
            SELECT count(*) FROM leasejobs_occurrence WHERE schedule_id = schedule.id)"""
    return [schedule for (schedule,) in db.read(statement, ids=ids, than=than)]


def live_workers() -> int:
    db = database()
    return int(db.value(f"SELECT count(*) FROM leasejobs_worker WHERE expires_at > {db.now}"))


def _records(db: Database, source: str, **params: Any) -> list[Record]:
    statement = f"""
        SELECT id, schedule_id, outcome, cron, every, timezone,
            {db.epoch("first_at")}, {db.epoch("last_at")}, count, job_id
        FROM {source}"""
    return [
        Record._make((*columns, from_epoch(first_at), from_epoch(last_at), size, job_id))
        for *columns, first_at, last_at, size, job_id in db.read(statement, **params)
    ]


def _update(db: Database, changes: str, rows: Sequence[Row], /, **columns: str) -> None:
    if rows:
        table = db.table(rows, target="bigint", **columns)
        statement = f"UPDATE leasejobs_schedule SET {changes} FROM {table.sql} WHERE id = target"
        db.write(statement, **table.params)


def delete_row(db: Database, schedule_id: int) -> None:
    """Delete a schedule without a cascade: rows from a fixture may use its id for another one."""
    db.write("DELETE FROM leasejobs_schedule WHERE id = %(id)s", id=schedule_id)

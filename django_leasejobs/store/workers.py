"""A worker's own row, and the totals that it adds to."""

from collections.abc import Sequence
from typing import NamedTuple

from django_leasejobs.db import database, from_epoch

from .conflicts import Record, write_records


class WorkerInfo(NamedTuple):
    """A worker's description of itself. `queues`, `handlers` and `schedules` are encoded."""

    name: str
    host: str
    pid: int
    version: str
    queues: str | None
    handlers: str
    schedules: str
    threads: int
    grace: float
    async_slots: int | None = None


def heartbeat(info: WorkerInfo, lease: float) -> None:
    db = database()
    until = db.after("%(lease)s")
    # Most beats are this short update, since the list of handlers can be long.
    beat = f"""
        UPDATE leasejobs_worker SET heartbeat_at = {db.now}, expires_at = {until}
        WHERE name = %(name)s RETURNING 1"""
    if not db.write(beat, name=info.name, lease=lease):
        row = Record(
            "leasejobs_worker",
            f"{', '.join(WorkerInfo._fields)}, started_at, heartbeat_at, expires_at",
            select=f"""{", ".join(f"%({field})s" for field in WorkerInfo._fields)},
                {db.now}, {db.now}, {until}
            WHERE true ON CONFLICT (name) DO NOTHING""",
        )
        write_records(db, row, lease=lease, **info._asdict())


def mark_stopping(name: str) -> None:
    db = database()
    statement = f"""
        UPDATE leasejobs_worker SET stopping_at = {db.now}
        WHERE name = %(name)s AND stopping_at IS NULL"""
    db.write(statement, name=name)


def mark_stopped(name: str) -> None:
    db = database()
    statement = f"""
        UPDATE leasejobs_worker SET stopped_at = {db.now}, expires_at = {db.now}
        WHERE name = %(name)s"""
    db.write(statement, name=name)


def add_totals(worker: str, number: int, rows: Sequence[tuple[str, str, str, str, float]]) -> None:
    """Add each (span, queue, handler, measure, value), unless report `number` was added before."""
    db = database()
    columns = dict.fromkeys(("of_span", "of_queue", "of_name", "of_measure"), "text")
    # In one order, so that two workers cannot deadlock.
    table = db.table(sorted(rows), **columns, more="float8")
    start = db.start_of("of_span")
    totals = f"""
        of_span, CASE WHEN of_span = 'ever' THEN {db.instant("%(epoch)s")} ELSE {start} END,
            of_queue, of_name, of_measure, more
        FROM {table.sql} WHERE NOT EXISTS (
            SELECT 1 FROM leasejobs_worker WHERE name = %(worker)s AND tallies >= %(number)s)
        ON CONFLICT (span, start, queue, name, measure)
        DO UPDATE SET value = leasejobs_total.value + excluded.value"""
    add = Record("leasejobs_total", "span, start, queue, name, measure, value", select=totals)
    mark = "UPDATE leasejobs_worker SET tallies = %(number)s WHERE name = %(worker)s"
    write_records(db, add, mark, worker=worker, number=number, epoch=from_epoch(0), **table.params)

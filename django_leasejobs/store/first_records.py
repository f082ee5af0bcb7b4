"""Tuning: `steps.save` for many steps that have succeeded at their first attempt, on PostgreSQL."""

from collections.abc import Sequence

from django_leasejobs.db import database
from django_leasejobs.db.planner import KEEP_PLAN

from .fence import FENCE
from .steps import Entry

_COLUMNS = {
    **dict.fromkeys(("place", "job_id", "job_token", "number", "position"), "bigint"),
    **dict.fromkeys(("kind", "name", "key", "args", "kwargs", "result", "undo_module"), "text"),
    "took": "float8",
    "stage": "text",
    "marked_kwargs": "text",
}


def add_many(entries: Sequence[Entry]) -> list[bool | None]:
    """None may also mean that the job's row was locked, or that the step has a record."""
    db = database()
    rows = db.table([_row(place, entry) for place, entry in enumerate(entries)], **_COLUMNS)
    # A job only goes from "recorded" to "undoable", which is also their alphabetical order.
    statement = f"""
        WITH held AS MATERIALIZED (
            SELECT * FROM {rows.sql}, LATERAL (
                SELECT cancel_requested FROM leasejobs_job WHERE id = job_id AND {FENCE}
                FOR NO KEY UPDATE SKIP LOCKED) AS job),
        added AS (
            INSERT INTO leasejobs_step (
                job_id, position, kind, name, key, number, state, args, kwargs, result,
                attempts, failures, undo_module, started_at, finished_at)
            SELECT job_id, position, kind, name, key, number, 'done', args, kwargs, result,
                1, 0, undo_module, {db.after("-took")}, {db.now}
            FROM held ON CONFLICT (job_id, kind, name, key, number) DO NOTHING
            RETURNING job_id, position),
        marks AS MATERIALIZED (SELECT * FROM held WHERE stage IS NOT NULL),
        marked AS (
            UPDATE leasejobs_job AS job SET (workflow, kwargs, watched) = (
                SELECT greatest(job.workflow, max(stage)), coalesce(max(marked_kwargs), job.kwargs),
                    CASE WHEN max(stage) = 'undoable' THEN true ELSE job.watched END
                FROM marks WHERE job_id = job.id)
            WHERE {db.among("id", "SELECT job_id FROM marks")})
        SELECT place, cancel_requested FROM held
        WHERE ((job_id, position) IN (SELECT job_id, position FROM added)) IS TRUE"""
    cancels: dict[int, bool] = dict(db.write(statement, planner=KEEP_PLAN, **rows.params))
    return [cancels.get(place) for place in range(len(entries))]


def _row(place: int, entry: Entry) -> tuple[object, ...]:
    record = entry.record
    return (
        place, *entry.lease, record.number, record.position,
        record.kind, record.name, record.key, record.args, record.kwargs, record.result,
        record.undo_module, entry.seconds, entry.workflow, entry.marked_kwargs,
    )  # fmt: skip

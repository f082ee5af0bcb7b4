"""Batches. Members never write to their batch: a chore notices its end.

An open batch names one job that it awaits, and watches it. Only when that job has ended are the
other members looked at. The probe reads just the batches whose job could not be watched.
"""

from typing import Any, NamedTuple

from django_leasejobs.db import Database, database
from django_leasejobs.db.base import Row
from django_leasejobs.db.planner import STOP_EARLY
from django_leasejobs.values.states import UNFINISHED

from . import dead_children, members, notify, operate, trials, undo, watches
from .conflicts import MAX_TRIES, not_stored


class BatchStatus(NamedTuple):
    """A batch and its members at one instant."""

    id: int
    finished: bool
    succeeded: bool
    cancelled: bool
    # Whether every member is done.
    complete: bool
    # A member that waits or runs.
    pending_id: int | None
    # If there is none, a job that may run again: a member with an open dead letter, or the parent.
    lingering_id: int | None
    on_finish: str | None
    on_success: str | None


# The condition of the index leasejobs_batch_unwatched.
_UNWATCHED = """closed_at IS NULL AND (watched_job_id IS NULL OR awaited_job_id IS NULL
    OR watched_job_id < awaited_job_id OR watched_job_id > awaited_job_id)"""
_DUE = f"""
    SELECT id FROM leasejobs_batch AS batch WHERE {_UNWATCHED} AND NOT coalesce((
        SELECT CASE WHEN job.finished_at IS NULL THEN true
                    WHEN job.state = 'dead' AND batch.finished_at IS NOT NULL
                    THEN {members.has_open_letter("job")} END
        FROM leasejobs_job AS job WHERE job.id = awaited_job_id), false)
    ORDER BY id"""


def probe(db: Database) -> str:
    """A query that gives 0 when a batch or a trial has a step to take, and otherwise NULL."""
    return f"""
        SELECT CAST(0 AS float8)
        WHERE ({watches.ENDED} LIMIT 1) IS NOT NULL OR ({_DUE} LIMIT 1) IS NOT NULL
           OR ({trials.DUE} LIMIT 1) IS NOT NULL"""


def anything_due() -> bool:
    db = database()
    return bool(db.read(probe(db), planner=STOP_EARLY))


def create(
    key: str | None, parent_id: int | None, on_success: str | None, on_finish: str | None
) -> tuple[int, bool]:
    """Insert a batch in the open transaction. Return its id, and whether its key was taken."""
    db = database()
    statement = f"""
        INSERT INTO leasejobs_batch (key, parent_job_id, on_success, on_finish, created_at)
        VALUES (%(key)s, %(parent)s, %(on_success)s, %(on_finish)s, {db.now})
        ON CONFLICT (key) WHERE key IS NOT NULL DO NOTHING RETURNING id"""
    params: dict[str, Any] = {"parent": parent_id, "on_success": on_success, "on_finish": on_finish}
    for _ in range(MAX_TRIES):  # The key's holder may be pruned between the two statements.
        for (batch_id,) in db.write(statement, key=key, **params):
            return batch_id, False
        for (batch_id,) in db.read("SELECT id FROM leasejobs_batch WHERE key = %(key)s", key=key):
            return batch_id, True
    raise not_stored("leasejobs_batch")


def seal(batch_id: int, name: str, duplicates: int) -> None:
    """Count the members from the table, since a savepoint may have taken some back."""
    db = database()
    statement = f"""
        UPDATE leasejobs_batch SET
            name = %(name)s, duplicates = %(duplicates)s,
            (total, first_member_id, last_member_id, awaited_job_id, watched_job_id) = (
                SELECT count(*), min(id), max(id), max(id), max(id)
                FROM {members.not_done("%(id)s")})
        WHERE id = %(id)s"""
    watch = """
        UPDATE leasejobs_job SET watched = true
        WHERE id = (SELECT watched_job_id FROM leasejobs_batch WHERE id = %(id)s)"""
    db.write(statement, watch, id=batch_id, name=name, duplicates=duplicates)
    notify.send(db, notify.POLL)


def counts(batch_ids: list[int]) -> list[Row]:
    """Each batch's id, total, done, dead, cancelled and duplicates, from one snapshot."""
    db = database()
    count = f"SELECT count(*) FROM {members.not_done('batch.id')}"
    statement = f"""
        WITH counted AS MATERIALIZED (
            SELECT id, total, duplicates,
                pruned_dead + ({count} AND state BETWEEN 'dead' AND 'dead') AS dead,
                pruned_cancelled + ({count} AND state BETWEEN 'cancelled' AND 'cancelled')
                    AS cancelled,
                pruned_dead + pruned_cancelled + ({count}) AS not_done
            FROM leasejobs_batch AS batch WHERE {db.in_ids()})
        SELECT id, total, total - not_done, dead, cancelled, duplicates FROM counted"""
    return db.read(statement, ids=batch_ids)


def take_due(limit: int) -> list[BatchStatus]:
    """Lock batches whose awaited job has ended, for the open transaction, and return their status.

    The status is read after the lock is taken, and in one snapshot: a member that moves between
    states, or from the job table to the pruned counts, is seen in exactly one place.
    """
    db = database()
    due = f"{_DUE} LIMIT %(limit)s {db.lock('FOR NO KEY UPDATE SKIP LOCKED')}"
    ids = [batch_id for (batch_id,) in db.write(due, planner=STOP_EARLY, limit=limit)]
    if not ids:
        return []
    statement = f"""
        SELECT id, finished_at IS NOT NULL, succeeded_at IS NOT NULL, cancelled_at IS NOT NULL,
            pruned_dead + pruned_cancelled = 0
                AND (SELECT id FROM {members.not_done("batch.id")}
                     ORDER BY state DESC LIMIT 1) IS NULL,
            {members.pending("batch.id")},
            coalesce(
                ({members.in_state("batch.id", "dead", members.has_open_letter("member"))} LIMIT 1),
                (SELECT id FROM leasejobs_job AS parent WHERE id = parent_job_id
                 AND CASE WHEN state = 'dead' THEN {members.has_open_letter("parent")}
                          ELSE finished_at IS NULL END)),
            on_finish, on_success
        FROM leasejobs_batch AS batch WHERE {db.in_ids()} ORDER BY id"""
    return [BatchStatus(*row) for row in db.read(statement, planner=STOP_EARLY, ids=ids)]


class Step(NamedTuple):
    """What happens to a batch now."""

    id: int
    finishes: bool
    succeeds: bool
    # With nothing to await, the batch closes.
    awaits: int | None
    finish_job: int | None = None
    success_job: int | None = None


def advance(steps: list[Step]) -> None:
    """Store the steps of batches that `take_due` has locked."""
    db = database()
    watched = watches.watch(db, [step.awaits for step in steps if step.awaits])
    rows = db.table(
        [(*step, step.awaits in watched) for step in steps],
        stepping="bigint", finishes="boolean", succeeds="boolean", awaits="bigint",
        finish_job="bigint", success_job="bigint", is_watched="boolean",
    )  # fmt: skip
    statement = f"""
        UPDATE leasejobs_batch SET
            awaited_job_id = awaits, watched_job_id = CASE WHEN is_watched THEN awaits END,
            finished_at = CASE WHEN finishes THEN {db.now} ELSE finished_at END,
            succeeded_at = CASE WHEN succeeds THEN {db.now} ELSE succeeded_at END,
            closed_at = CASE WHEN awaits IS NULL THEN {db.now} END,
            on_finish_job_id = coalesce(on_finish_job_id, finish_job),
            on_success_job_id = coalesce(on_success_job_id, success_job)
        FROM {rows.sql} WHERE id = stepping AND {db.in_ids()}"""
    db.write(statement, ids=[step.id for step in steps], **rows.params)


def mark_cancelled(batch_ids: list[int]) -> list[int]:
    """Rule out success. Return the batches for which this call, and no other, did."""
    db = database()
    locked = operate.locked(db, "leasejobs_batch")
    statement = f"""
        UPDATE leasejobs_batch SET cancelled_at = {db.now}, awaited_job_id = NULL
        WHERE {locked} AND coalesce(cancelled_at, succeeded_at, closed_at) IS NULL
        RETURNING id"""
    rows = db.write(statement, ids=batch_ids)
    if rows:
        notify.send(db, notify.POLL)
    return [batch_id for (batch_id,) in rows]


def cancel_members(batch_id: int, limit: int) -> int:
    """Cancel some members that wait or run, or else discard some of a gather's dead children.

    Return how many there were, so 0 when none is left.
    """
    running_on = f"NOT cancel_requested AND {undo.NOT_UNDOING}"
    found = " UNION ALL ".join(
        f"""SELECT id FROM (
            {members.in_state("%(id)s", state, running_on)} LIMIT %(limit)s) AS {state}"""
        for state in UNFINISHED
    )
    rows = database().read(f"{found} LIMIT %(limit)s", planner=STOP_EARLY, id=batch_id, limit=limit)
    if rows:
        operate.cancel([job_id for (job_id,) in rows])
    return len(rows) or dead_children.discard(batch_id, limit)

"""What an operator does. Each change is conditional, so doing it twice does it once.

A function that takes ids returns the ids of the rows that it changed.
"""

from collections.abc import Mapping, Sequence

from django_leasejobs.db import Database, database
from django_leasejobs.values.states import DUE

from . import celery_jobs, edit, notify, replayed_steps, undo, waits
from .fragments import DUE_STATE, KIND
from .tuning import write_joined

# Not `state IN (...)`: only the primary key should answer these statements.
_WAITING = "finished_at IS NULL AND leased_until IS NULL"
_CHILDREN = 1000


def replay(
    letters: Sequence[tuple[int, float]],
    changes: edit.Edit | None = None,
    rewinds: Mapping[int, int] | None = None,
) -> list[int]:
    """Close each open (letter id, delay) and let its job run again, with `changes` if any.

    A workflow resumes where it failed, or at its position in `rewinds`, with its dead children.
    """
    db = database()
    with db.transaction():
        closed = _close(db, [letter for letter, _ in letters], "replayed")
        if not closed:
            return []
        delays = [(closed[letter], delay) for letter, delay in letters if letter in closed]
        rows = db.table(delays, job_id="bigint", delay="float8")
        celery_jobs.enqueue_reports_of(db, list(closed.values()))
        if changes is not None:
            edit.apply(db, list(closed), changes)
        statement = f"""
            UPDATE leasejobs_job SET
                state = CASE WHEN delay > 0 THEN 'scheduled' ELSE {DUE_STATE} END,
                run_at = {db.after("delay")}, due_at = {db.after("delay")}, finished_at = NULL,
                failures = 0, losses = 0, apart = false, declined = NULL, leased_by = '',
                expires_at = NULL, reported_token = NULL
            FROM {rows.sql} WHERE {db.same_job} AND state = 'dead'
            RETURNING id, workflow, {KIND}, queue"""
        replayed = write_joined(db, rows, statement)
        notify.waiting(db, [(kind, queue) for _, _, kind, queue in replayed])
        if workflows := [job_id for job_id, workflow, *_ in replayed if workflow]:
            if rewinds:
                replayed_steps.rewind(db, {job_id: rewinds[job_id] for job_id in workflows})
            children = replayed_steps.retry_failed(db, workflows)
            for first in range(0, len(children), _CHILDREN):
                replay([(letter, 0.0) for letter in children[first : first + _CHILDREN]])
    return list(closed)


def discard(letter_ids: list[int]) -> list[int]:
    """Close open letters. Their jobs stay dead, free their keys and lines, and are pruned later.

    A workflow with steps to undo is queued for that instead, and then ends cancelled.
    """
    db = database()
    with db.transaction():
        closed = _close(db, letter_ids, "discarded")
        ids = list(closed.values())
        undo.give_up_children(db, ids)
        undone = undo.begin_ended(db, ids)
        statement = f"""
            UPDATE leasejobs_job SET key_held = false, behind = NULL
            WHERE {db.in_ids()} RETURNING line"""
        if any(line for (line,) in db.write(statement, ids=list({*ids} - {*undone}))):
            notify.send(db, notify.LINE_IS_FREE)
    return list(closed)


def _close(db: Database, letter_ids: list[int], resolution: str) -> dict[int, int]:
    """Return the job of each letter that this call, and no other, has closed."""
    statement = f"""
        UPDATE leasejobs_deadletter SET closed_at = {db.now}, resolution = %(resolution)s
        WHERE {locked(db, "leasejobs_deadletter")} AND resolution = '' RETURNING id, job_id"""
    return dict(db.write(statement, ids=letter_ids, resolution=resolution))


def cancel(job_ids: list[int]) -> list[int]:
    """Cancel jobs that wait, and tell the holders of those that are leased to stop them.

    A workflow with steps to undo is queued for that. Workers cancel a workflow's children.
    """
    db = database()
    ends = f"({_WAITING} AND NOT {undo.IS_UNDOABLE})"
    undoes = f"({_WAITING} AND {undo.IS_UNDOABLE})"
    statement = f"""
        UPDATE leasejobs_job SET
            cancel_requested = NOT {undoes}, {undo.if_undoable(db, undoes)},
            {notify.wake_waiter(db)},
            state = CASE WHEN {ends} THEN 'cancelled' WHEN {undoes} THEN {DUE_STATE} ELSE state END,
            finished_at = CASE WHEN {ends} THEN {db.now} END,
            key_held = key_held AND NOT {ends} AND key_until <> 'started'
        WHERE {locked(db, "leasejobs_job")} AND finished_at IS NULL AND NOT cancel_requested
          AND {undo.NOT_UNDOING}
        RETURNING id, state, line"""
    rows = db.write(statement, ids=job_ids)
    if any(state == "leased" for _, state, _ in rows):
        notify.send(db, notify.CANCEL)
    if any(state in DUE for _, state, _ in rows):
        notify.send(db, notify.POLL)
    if any(line for _, _, line in rows):
        notify.send(db, notify.LINE_IS_FREE)
    return [job_id for job_id, _, _ in rows]


def cancel_unless_running(job_ids: list[int]) -> None:
    """Cancel jobs that wait. Those that are leased expire, so that this attempt is their last."""
    db = database()
    statement = f"""
        UPDATE leasejobs_job SET expires_at = {db.least}(coalesce(expires_at, {db.now}), {db.now})
        WHERE {locked(db, "leasejobs_job")} AND finished_at IS NULL
        RETURNING id, leased_until"""  # Not IS NULL, which SQLite 3.40 gets wrong in RETURNING.
    with db.transaction():
        rows = db.write(statement, ids=job_ids)
        if waiting := [job_id for job_id, leased_until in rows if leased_until is None]:
            cancel(waiting)


def run_now(job_ids: list[int]) -> list[int]:
    """Make scheduled jobs due, which ends a workflow's sleep. Limits and pauses still hold."""
    db = database()
    waits.end_sleeps(job_ids)
    statement = f"""
        UPDATE leasejobs_job SET
            state = {DUE_STATE},
            run_at = {db.least}(run_at, {db.now}), due_at = {db.least}(due_at, {db.now})
        WHERE {locked(db, "leasejobs_job")} AND state || '' = 'scheduled'
        RETURNING id, {KIND}, queue"""
    rows = db.write(statement, ids=job_ids)
    notify.waiting(db, [(kind, queue) for _, kind, queue in rows])
    return [job_id for job_id, _, _ in rows]


def end_sleep(job_ids: list[int]) -> list[int]:
    with database().transaction():
        ended = waits.end_sleeps(job_ids)
        run_now(ended)
    return ended


def locked(db: Database, table: str) -> str:
    """The listed rows, locked in order so that two operators cannot deadlock."""
    lock = db.lock("FOR NO KEY UPDATE")
    return db.among("id", f"SELECT id FROM {table} WHERE {db.in_ids()} ORDER BY id {lock}")


def pause(queue: str) -> bool:
    """Return whether the queue was running."""
    db = database()
    statement = f"""
        INSERT INTO leasejobs_queue (name, paused_at) VALUES (%(queue)s, {db.now})
        ON CONFLICT (name) DO UPDATE SET paused_at = {db.now}
        WHERE leasejobs_queue.paused_at IS NULL RETURNING 1"""
    return bool(db.write(statement, queue=queue))


def resume(queue: str) -> bool:
    """Return whether the queue was paused."""
    db = database()
    statement = f"""
        UPDATE leasejobs_queue SET paused_at = NULL, resumed_at = {db.now}
        WHERE name = %(queue)s AND paused_at IS NOT NULL RETURNING 1"""
    resumed = bool(db.write(statement, queue=queue))
    notify.send(db, notify.POLL)
    return resumed

"""What an operator does. Each change is conditional, so doing it twice does it once.

A function that takes ids returns the ids of the rows that it changed.
"""

from collections.abc import Sequence

from django_leasejobs.db import Database, database

from . import edit, notify
from .fragments import DUE_STATE, KIND
from .tuning import write_joined

# Not `state IN (...)`: only the primary key should answer these statements.
_WAITING = "finished_at IS NULL AND leased_until IS NULL"


def replay(letters: Sequence[tuple[int, float]], changes: edit.Edit | None = None) -> list[int]:
    """Close each open (letter id, delay) and let its job run again, with `changes` if any."""
    db = database()
    with db.transaction():
        closed = _close(db, [letter for letter, _ in letters], "replayed")
        if not closed:
            return []
        delays = [(closed[letter], delay) for letter, delay in letters if letter in closed]
        rows = db.table(delays, job_id="bigint", delay="float8")
        if changes is not None:
            edit.apply(db, list(closed), changes)
        statement = f"""
            UPDATE leasejobs_job SET
                state = CASE WHEN delay > 0 THEN 'scheduled' ELSE {DUE_STATE} END,
                run_at = {db.after("delay")}, due_at = {db.after("delay")}, finished_at = NULL,
                failures = 0, losses = 0, apart = false, declined = NULL, leased_by = '',
                expires_at = NULL
            FROM {rows.sql} WHERE {db.same_job} AND state = 'dead' RETURNING {KIND}, queue"""
        places = write_joined(db, rows, statement)
        notify.waiting(db, places)
    return list(closed)


def discard(letter_ids: list[int]) -> list[int]:
    """Close open letters. Their jobs stay dead, free their keys and lines, and are pruned later."""
    db = database()
    with db.transaction():
        closed = _close(db, letter_ids, "discarded")
        statement = f"""
            UPDATE leasejobs_job SET key_held = false, behind = NULL
            WHERE {db.in_ids()} RETURNING line"""
        if any(line for (line,) in db.write(statement, ids=list(closed.values()))):
            notify.send(db, notify.LINE_IS_FREE)
    return list(closed)


def _close(db: Database, letter_ids: list[int], resolution: str) -> dict[int, int]:
    """Return the job of each letter that this call, and no other, has closed."""
    statement = f"""
        UPDATE leasejobs_deadletter SET closed_at = {db.now}, resolution = %(resolution)s
        WHERE {locked(db, "leasejobs_deadletter")} AND resolution = '' RETURNING id, job_id"""
    return dict(db.write(statement, ids=letter_ids, resolution=resolution))


def cancel(job_ids: list[int]) -> list[int]:
    """Cancel jobs that wait, and tell the holders of those that are leased to stop them."""
    db = database()
    statement = f"""
        UPDATE leasejobs_job SET
            cancel_requested = true,
            {notify.wake_waiter(db)},
            state = CASE WHEN {_WAITING} THEN 'cancelled' ELSE state END,
            finished_at = CASE WHEN {_WAITING} THEN {db.now} END,
            key_held = key_held AND NOT ({_WAITING}) AND key_until <> 'started'
        WHERE {locked(db, "leasejobs_job")} AND finished_at IS NULL AND NOT cancel_requested
        RETURNING id, state, line"""
    rows = db.write(statement, ids=job_ids)
    if any(state == "leased" for _, state, _ in rows):
        notify.send(db, notify.CANCEL)
    if any(line for _, _, line in rows):
        notify.send(db, notify.LINE_IS_FREE)
    return [job_id for job_id, _, _ in rows]


def run_now(job_ids: list[int]) -> list[int]:
    """Make scheduled jobs due. Limits and pauses still hold."""
    db = database()
    statement = f"""
        UPDATE leasejobs_job SET
            state = {DUE_STATE},
            run_at = {db.least}(run_at, {db.now}), due_at = {db.least}(due_at, {db.now})
        WHERE {locked(db, "leasejobs_job")} AND state || '' = 'scheduled'
        RETURNING id, {KIND}, queue"""
    rows = db.write(statement, ids=job_ids)
    notify.waiting(db, [(kind, queue) for _, kind, queue in rows])
    return [job_id for job_id, _, _ in rows]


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

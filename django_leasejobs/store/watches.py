"""How batches and workflows hear that a job has ended, without polling it.

The job is marked `watched`. Whichever statement ends it, of whichever release, thereby puts it in
an index that is otherwise empty. So an idle poll reads that index, however many are watching.
"""

from django_leasejobs.db import Database, database
from django_leasejobs.db.planner import NO_FULL_SCAN, STOP_EARLY

from . import notify, undo

# The condition of the index leasejobs_job_watched.
ENDED = """SELECT id FROM leasejobs_job
    WHERE finished_at IS NOT NULL AND watched IS NOT NULL ORDER BY id"""


def watch(db: Database, job_ids: list[int]) -> set[int]:
    """Mark jobs, in the transaction that stores who watches them. Return those that are marked.

    A job that has ended or is locked is left out, and its watcher has to look again.
    """
    if not job_ids:
        return set()
    free = f"""
        SELECT id FROM leasejobs_job WHERE {db.in_ids()} AND coalesce(finished_at IS NULL, false)
        {db.lock("FOR NO KEY UPDATE SKIP LOCKED")}"""
    statement = f"UPDATE leasejobs_job SET watched = true WHERE {db.among('id', free)} RETURNING id"
    return {job_id for (job_id,) in db.write(statement, planner=NO_FULL_SCAN, ids=job_ids)}


def notice(limit: int) -> int:
    """Pass on the ends of watched jobs. Return how many workflows that gave something to do."""
    db = database()
    pick = f"{ENDED} LIMIT %(limit)s {db.lock('FOR NO KEY UPDATE SKIP LOCKED')}"
    planner = STOP_EARLY + NO_FULL_SCAN
    with db.transaction():
        if not (ids := [job_id for (job_id,) in db.write(pick, planner=planner, limit=limit)]):
            return 0
        # A dead workflow stays a workflow: it is marked again when it is replayed.
        ended = f"""
            UPDATE leasejobs_job SET watched = NULL WHERE {db.in_ids()}
            RETURNING id, CASE WHEN state = 'cancelled' THEN workflow END"""
        rows = db.write(ended, planner=NO_FULL_SCAN, ids=ids)
        cancelled = [job_id for job_id, workflow in rows if workflow]
        undone = 0
        if cancelled:
            undo.give_up_children(db, cancelled)
            undone = len(undo.begin_ended(db, cancelled))  # Only release 1 leaves any.
        return undone + tell_watchers(db, ids)


def tell_watchers(db: Database, job_ids: list[int]) -> int:
    """Make due the batches and the waits that watch these jobs. Return how many waits."""
    watching = f"watched_job_id IS NOT NULL AND {db.in_ids('watched_job_id')}"
    batches = f"UPDATE leasejobs_batch SET watched_job_id = NULL WHERE {watching}"
    waits = f"""
        UPDATE leasejobs_wait SET watched_job_id = NULL, due_at = {db.now}
        WHERE {watching} RETURNING 1"""
    if count := len(db.write(batches, waits, planner=NO_FULL_SCAN, ids=job_ids)):
        notify.send(db, notify.WAKE)
    return count

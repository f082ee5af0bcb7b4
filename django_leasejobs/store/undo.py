"""A cancelled workflow is undone before it ends. The job's `workflow` column says where it stands:

    recorded    it has records, and none of them has an undo
    undoable    whatever would cancel it queues it instead, as `undoing`
    undoing     its attempts run the undos and not the handler, and the last one cancels it

It keeps its key and its line meanwhile, and cannot be cancelled again.
"""

from django_leasejobs.db import Database

from . import notify
from .fragments import DUE_STATE, KIND

IS_UNDOABLE = "coalesce(workflow, '') = 'undoable'"
NOT_UNDOING = "coalesce(workflow, '') <> 'undoing'"


def if_undoable(db: Database, condition: str = IS_UNDOABLE) -> str:
    """Assignments that make an undoable job `undoing`, and leave others. The state is not set."""
    values = {"workflow": "'undoing'", "run_at": db.now, "due_at": db.now}
    values |= {"expires_at": "NULL", "failures": "0"}
    return ", ".join(
        f"{name} = CASE WHEN {condition} THEN {value} ELSE {name} END"
        for name, value in values.items()
    )


def begin_ended(db: Database, job_ids: list[int]) -> list[int]:
    """Queue those of these dead or cancelled jobs that are undoable, and return them."""
    statement = f"""
        UPDATE leasejobs_job SET
            state = {DUE_STATE}, finished_at = NULL, cancel_requested = false, leased_by = '',
            {if_undoable(db)}
        WHERE {db.in_ids()} AND state || '' IN ('dead', 'cancelled') AND {IS_UNDOABLE}
        RETURNING id, {KIND}, queue"""
    begun = db.write(statement, ids=job_ids)
    notify.waiting(db, [(kind, queue) for _, kind, queue in begun])
    return [job_id for job_id, _, _ in begun]


def cancel_gathers(db: Database) -> str:
    """A statement that cancels the batches of the unfinished gathers of the jobs in `ids`.

    Workers then cancel the children, and theirs.
    """
    unfinished = f"""
        SELECT batch_id FROM leasejobs_step
        WHERE {db.in_ids("job_id")} AND state <> 'done' AND batch_id IS NOT NULL"""
    return f"""
        UPDATE leasejobs_batch SET
            cancelled_at = {db.now}, awaited_job_id = NULL, finished_at = NULL, closed_at = NULL
        WHERE {db.among("id", unfinished)} AND coalesce(cancelled_at, succeeded_at) IS NULL"""

"""A cancelled workflow is undone before it ends. The job's `workflow` column says where it stands:

    recorded    it has records, and none of them has an undo
    undoable    whatever would cancel it queues it instead, as `undoing`
    undoing     its attempts run the undos and not the handler, and the last one cancels it

It keeps its key and its line meanwhile, and cannot be cancelled again.
"""

from django_leasejobs.db import Database
from django_leasejobs.db.planner import NO_FULL_SCAN, NO_JIT

from . import members, notify
from .fragments import DUE_STATE, KIND

IS_UNDOABLE = "coalesce(workflow, '') = 'undoable'"
NOT_UNDOING = "coalesce(workflow, '') <> 'undoing'"
# The `cancel_reason` of a job that is undone because it expired, which clears its `expires_at`.
EXPIRED = "'It expired.'"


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


def give_up_children(db: Database, job_ids: list[int]) -> None:
    """Have workers cancel these jobs' descendants, and discard those that are dead.

    A child that is not done passes that on when it ends. One that is done stays so, and its
    gathers are cancelled here.
    """
    has_failed = f"(SELECT id FROM {members.not_done('step.batch_id')} LIMIT 1) IS NOT NULL"
    done_parents = f"""
        SELECT member.id FROM leasejobs_step AS step
        JOIN leasejobs_batch AS batch ON batch.id = step.batch_id
        JOIN leasejobs_job AS member ON member.id BETWEEN first_member_id AND last_member_id
        WHERE {db.in_ids("step.job_id")} AND member.workflow IS NOT NULL
          AND CASE WHEN member.batch_id = batch.id THEN member.state = 'done' END
          AND (SELECT id FROM leasejobs_step AS own
               WHERE own.job_id = member.id AND own.batch_id IS NOT NULL LIMIT 1) IS NOT NULL"""
    while job_ids:
        db.write(cancel_gathers(db, or_if=has_failed), ids=job_ids)
        rows = db.read(done_parents, planner=NO_FULL_SCAN + NO_JIT, ids=job_ids)
        job_ids = [job_id for (job_id,) in rows]


def cancel_gathers(db: Database, or_if: str = "false") -> str:
    """A statement that cancels the batches of the unfinished gathers of the jobs in `ids`.

    Workers then cancel the children, and theirs. `or_if` adds other gathers, each named `step`.
    """
    unfinished = f"""
        SELECT batch_id FROM leasejobs_step AS step
        WHERE {db.in_ids("job_id")} AND batch_id IS NOT NULL AND (state <> 'done' OR {or_if})"""
    return f"""
        UPDATE leasejobs_batch SET
            cancelled_at = coalesce(cancelled_at, {db.now}),
            awaited_job_id = NULL, finished_at = NULL, closed_at = NULL
        WHERE {db.among("id", unfinished)} AND succeeded_at IS NULL
          AND (cancelled_at IS NULL OR closed_at IS NULL)"""

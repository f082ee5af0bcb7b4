"""The chore that notices the ends of batches, enqueues their callbacks, and advances trials."""

from django_leasejobs.core.batch_counts import BatchCounts
from django_leasejobs.db import database
from django_leasejobs.db.time_limits import unless_locked
from django_leasejobs.store import batches
from django_leasejobs.store.batches import BatchStatus, Step
from django_leasejobs.values import payloads

from . import callbacks
from .member_counts import counts

_BATCHES = 100
_ROWS = 1000


def settle() -> int:
    """Take one bounded step, and return how many batches it changed.

    A batch's step and its callbacks commit together under its row's lock, which is what makes
    each callback one job, however many workers race and whichever replies are lost.
    """
    if not batches.anything_due():
        return 0
    with database().transaction():
        return _settle_batches()


def next_step(batch: BatchStatus) -> Step:
    at_rest = batch.pending_id is None
    return Step(
        batch.id,
        finishes=at_rest and not batch.finished,
        succeeds=bool(batch.complete) and not batch.succeeded and not batch.cancelled,
        awaits=batch.lingering_id if at_rest else batch.pending_id,
    )


def _settle_batches() -> int:
    due = batches.take_due(_BATCHES)
    ending = counts(batch.id for batch in due if batch.pending_id is None)
    steps: list[Step] = []
    cancelling = False
    for batch in due:
        if batch.cancelled and not batch.finished and batch.pending_id is not None:
            # It stays due until every member is cancelled. One batch a step keeps that bounded.
            found = None if cancelling else _cancel_some(batch.id)
            cancelling = cancelling or bool(found)
            if found != 0:
                continue
        if step := _with_callbacks(batch, next_step(batch), ending):
            steps.append(step)
    if steps:
        batches.advance(steps)
    return len(steps) + cancelling


def _cancel_some(batch_id: int) -> int | None:
    with unless_locked():
        return batches.cancel_members(batch_id, _ROWS)
    return None


def _with_callbacks(batch: BatchStatus, step: Step, ending: dict[int, BatchCounts]) -> Step | None:
    """Enqueue the step's callbacks, and return it with their jobs. None means not now."""
    stored = (step.finishes and batch.on_finish, step.succeeds and batch.on_success)
    due = [payloads.decode(text) if text else None for text in stored]

    def enqueued() -> Step:
        finish, success = (c and callbacks.enqueue(c, ending[batch.id]) for c in due)
        return step._replace(finish_job=finish, success_job=success)

    if not any(callback and callback["key"] for callback in due):
        return enqueued()
    # A transaction that is taking the same key may last, and the worker has leases to renew.
    with unless_locked():
        return enqueued()
    return None

"""Count the members of batches, detect that batches have ended, and enqueue their callbacks."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from django_leasejobs.core.batch_counts import BatchCounts
from django_leasejobs.db import database
from django_leasejobs.db.time_limits import unless_locked
from django_leasejobs.store import batches as store
from django_leasejobs.store import watches
from django_leasejobs.store.batches import BatchStatus, Step
from django_leasejobs.values import payloads

from . import callbacks

if TYPE_CHECKING:
    from django_leasejobs.models import Batch

_BATCHES = 100
_ROWS = 1000


def counts(batches: "Iterable[Batch | int]") -> dict[int, BatchCounts]:
    """The counts of these batches by id, in one query that skips the members that are done."""
    ids = [batch if isinstance(batch, int) else batch.pk for batch in batches]
    found = [BatchCounts(*row) for row in store.counts(ids)] if ids else []
    return {each.id: each for each in found}


def settle() -> int:
    """Advance a limited number of batches by one step. Return how many changed.

    A step and its callbacks commit together, under the lock on the batch's row. So each callback
    becomes exactly one job, even if workers race or a reply from the database is lost.
    """
    if not store.anything_due():
        return 0
    woken = watches.notice(_ROWS)
    with database().transaction():
        return woken + _settle_batches()


def _next_step(batch: BatchStatus) -> Step:
    all_ended = batch.pending_id is None
    return Step(
        batch.id,
        finishes=all_ended and not batch.finished,
        succeeds=bool(batch.complete) and not batch.succeeded and not batch.cancelled,
        awaits=batch.lingering_id if all_ended else batch.pending_id,
    )


def _settle_batches() -> int:
    due = store.take_due(_BATCHES)
    ended = counts(batch.id for batch in due if batch.pending_id is None)
    steps: list[Step] = []
    cancelling = False
    for batch in due:
        if batch.cancelled and not batch.finished and (batch.pending_id or batch.lingering_id):
            # The batch stays due until every member is cancelled. To limit the work, each call
            # cancels members of only one batch.
            found = None if cancelling else _cancel_some(batch.id)
            cancelling = cancelling or bool(found)
            if found != 0:  # Members may be left to cancel.
                continue
        if step := _with_callbacks(batch, _next_step(batch), ended):
            steps.append(step)
    if steps:
        store.advance(steps)
    return len(steps) + cancelling


def _cancel_some(batch_id: int) -> int | None:
    """Return how many members were cancelled, or None if a lock was in the way."""
    with unless_locked():
        return store.cancel_members(batch_id, _ROWS)
    return None


def _with_callbacks(batch: BatchStatus, step: Step, ended: dict[int, BatchCounts]) -> Step | None:
    """Enqueue the step's callbacks, and add their job ids to it. None means try later."""
    stored = (step.finishes and batch.on_finish, step.succeeds and batch.on_success)
    due = [payloads.decode(text) if text else None for text in stored]

    def enqueued() -> Step:
        finish, success = (each and callbacks.enqueue(each, ended[batch.id]) for each in due)
        return step._replace(finish_job=finish, success_job=success)

    if not any(callback and callback["key"] for callback in due):
        return enqueued()
    # Do not wait for another transaction that inserts the same key: the worker must renew leases.
    with unless_locked():
        return enqueued()
    return None

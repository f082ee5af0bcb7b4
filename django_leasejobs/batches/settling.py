"""The chore that notices the ends of batches, enqueues their callbacks, and advances trials."""

from django_leasejobs.db import database
from django_leasejobs.db.time_limits import unless_locked
from django_leasejobs.store import batches, trials
from django_leasejobs.store.batches import BatchStatus, Step
from django_leasejobs.values import payloads

from . import callbacks
from .counting import BatchCounts, counts

_BATCHES = 100
_ROWS = 1000


def settle() -> int:
    """Take one bounded step, and return how many batches and trials it changed.

    A batch's step and its callbacks commit together under its row's lock, which is what makes
    each callback one job, however many workers race and whichever replies are lost.
    """
    if not batches.anything_due():
        return 0
    with database().transaction():
        changed = _settle_batches()
    with database().transaction(), unless_locked():
        changed += _advance_trial()
    return changed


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


def failure(state: str | None, new_error: str | None) -> str | None:
    """Why a job of a trial's sample fails the trial, if it does."""
    if new_error is not None:
        return f"It died again: {new_error}"
    return {
        None: "It was pruned before its outcome was seen.",
        "cancelled": "It was cancelled.",
        "dead": "It was discarded.",
    }.get(state)


def _advance_trial() -> int:
    if (due := trials.take_due()) is None:
        return 0
    trial, state = due
    if state != "trying":
        trials.release(trial, _ROWS, replay=state == "releasing")
        return 1
    sample = trials.sample_of(trial)
    for job_id, job_state, new_error in sample:
        if error := failure(job_state, new_error):
            trials.fail(trial, job_id, error)
            return 1
    trials.note_done(trial, [job_id for job_id, job_state, _ in sample if job_state == "done"])
    return 1

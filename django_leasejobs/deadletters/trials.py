"""Advance trial replays: check the sample's jobs, then replay the other letters or leave them."""

from django_leasejobs.db import database
from django_leasejobs.db.time_limits import unless_locked
from django_leasejobs.store import batches, trials

_ROWS = 1000


def advance_trials() -> int:
    """Advance one trial by one bounded step. Return how many trials changed."""
    if batches.anything_due():
        with database().transaction(), unless_locked():
            return _advance_trial()
    return 0


def _failure_reason(state: str | None, new_error: str | None) -> str | None:
    """Return why this job of the sample fails the trial, or None if it does not."""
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
        if error := _failure_reason(job_state, new_error):
            trials.fail(trial, job_id, error)
            return 1
    trials.note_done(trial, [job_id for job_id, job_state, _ in sample if job_state == "done"])
    return 1

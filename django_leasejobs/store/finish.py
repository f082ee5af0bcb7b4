"""Outcomes. Each is fenced, so only the lease's holder can store it, and only once."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from django_leasejobs.db import database
from django_leasejobs.db.errors import giving_way

from .claim import Claim, Lease
from .leases import fenced, given_leases, matching, write_matching
from .outcomes import Dead, ErrorDetails, Released, Retrying, Unsuccessful

# Where a job waits once it is due.
DUE_STATE = "CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'blocked' END"
_MANY = 50

# A job's id, its token, and what its handler returned, encoded.
Result = tuple[int, int, str | None]


Error = ErrorDetails


class Setback(NamedTuple):
    """Any outcome but success. As it stands, it hands the job back to where it was."""

    id: int
    token: int
    started: bool = True
    dead: bool = False
    delay: float = 0.0
    # Whether the job's age goes on counting, because it never got its turn.
    keeps_age: bool = False
    counted: bool = False
    # None leaves these as they are.
    losses: int | None = None
    apart: bool | None = None
    declined: str | None = None
    limit_key: str | None = None
    error: Error | None = None


def succeed(rows: Sequence[Result], *, wait: bool = False) -> int:
    """Mark jobs done, and return how many. If that is not all, `leases.statuses` says which."""
    db = database()
    given = given_leases(db, rows, returned="text")
    keeps_key = "key_held AND key_until = 'expired'"
    changes = f"""
        state = 'done', result = returned, finished_at = {db.now}, leased_until = NULL,
        key_held = {keeps_key},
        key_expires_at = CASE WHEN {keeps_key} THEN {db.after("key_seconds")} END"""
    if db.postgres and len(rows) >= _MANY and not db.connection.in_atomic_block:
        # Passing over locked rows means locking each first, and there is hardly ever one.
        hurry, _ = db.patience(0.01)
        with giving_way():
            write_matching(db, given, *hurry, fenced(db, given, changes, wait=True))
            return db.changed
    write_matching(db, given, fenced(db, given, changes, wait=wait))
    return db.changed


def set_back(setbacks: Sequence[tuple[str, Setback]]) -> dict[Lease, tuple[str, str]]:
    """Store each (handler's name, setback), with its history and dead letter.

    Return the state and queue of each job for which it was stored. A request to cancel wins.
    """
    db = database()
    given = given_leases(db, [_row(*pair) for pair in setbacks], **_COLUMNS)
    ends = "(cancel_requested OR dead)"
    changes = f"""
        state = CASE WHEN cancel_requested THEN 'cancelled' WHEN dead THEN 'dead'
                     WHEN delay > 0 THEN 'scheduled'
                     WHEN new_limit_key IS NOT NULL THEN 'blocked' ELSE {DUE_STATE} END,
        leased_until = NULL,
        leased_by = CASE WHEN {ends} THEN leased_by ELSE '' END,
        finished_at = CASE WHEN {ends} THEN {db.now} END,
        run_at = CASE WHEN delay > 0 THEN {db.after("delay")} ELSE run_at END,
        due_at = CASE WHEN keeps_age AND delay = 0 THEN due_at ELSE {db.after("delay")} END,
        attempts = attempts - CASE WHEN started THEN 0 ELSE 1 END,
        failures = failures + CASE WHEN counts THEN 1 ELSE 0 END,
        losses = coalesce(new_losses, losses),
        apart = coalesce(new_apart, apart),
        declined = new_declined,
        limit_key = coalesce(new_limit_key, limit_key),
        key_held = key_held AND NOT cancel_requested AND NOT (dead AND key_until = 'finished')"""
    # What this holder has just stored, or had stored before: then the inserts are no-ops.
    ended = "CASE WHEN leased_until IS NULL AND state <> 'done' THEN token END = job_token"
    stored = f"FROM {given.sql} JOIN leasejobs_job ON {matching(db, ended)} WHERE true"
    rows = write_matching(
        db,
        given,
        f"{fenced(db, given, changes)} RETURNING id, token, state, queue",
        f"""INSERT INTO leasejobs_failure (
                job_id, token, attempt, kind, counted, worker, started_at, failed_at,
                exception, error, traceback)
            SELECT id, token, attempts, kind, counts, worker, started_at, {db.now},
                exception, message, traceback
            {stored} AND kind IS NOT NULL ON CONFLICT DO NOTHING""",
        f"""INSERT INTO leasejobs_deadletter (
                job_id, token, name, queue, error, exception, frame, cause, died_at)
            SELECT id, token, name, queue, message, exception, frame, cause, {db.now}
            {stored} AND dead AND finished_at IS NOT NULL AND NOT cancel_requested
            ON CONFLICT DO NOTHING""",
    )
    return {(job_id, token): (state, queue) for job_id, token, state, queue in rows}


_COLUMNS = {
    "started": "boolean",
    "dead": "boolean",
    "delay": "float8",
    "keeps_age": "boolean",
    "counts": "boolean",
    "new_losses": "integer",
    "new_apart": "boolean",
    "new_declined": "text",
    "new_limit_key": "text",
    **dict.fromkeys((*Error._fields, "cause"), "text"),
}


def _row(name: str, setback: Setback) -> tuple[object, ...]:
    if (error := setback.error) is None:
        return (*setback[:-1], *[None] * (len(Error._fields) + 1))
    cause = hashlib.sha256(f"{name} {error.exception} {error.frame}".encode()).hexdigest()[:12]
    return (*setback[:-1], *error, cause)


def record(outcomes: Sequence[tuple[Claim, Unsuccessful]]) -> dict[Lease, tuple[str, str]]:
    """Store outcomes other than success. Return the new state and the queue of each job."""
    return set_back([(claim.name, _setback(claim, outcome)) for claim, outcome in outcomes])


def _setback(claim: Claim, outcome: Unsuccessful) -> Setback:
    row = Setback(claim.id, claim.token)
    match outcome:
        case Released():
            return row._replace(
                started=outcome.started,
                keeps_age=not outcome.started,
                delay=outcome.delay,
                declined=outcome.declined,
                limit_key=outcome.limit_key,
                losses=0 if outcome.clears_losses else None,
                apart=False if outcome.clears_losses else None,
            )
        case Retrying():
            row = row._replace(
                counted=outcome.counted, delay=outcome.delay, keeps_age=outcome.keeps_age
            )
        case Dead():
            row = row._replace(counted=True, dead=True)
    return row._replace(error=outcome.error, losses=outcome.losses, apart=outcome.isolated)

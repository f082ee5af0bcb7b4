"""Storing outcomes. Each is fenced, so only the lease's holder can store it, and only once."""

import hashlib
from collections.abc import Sequence
from typing import Any

from django_leasejobs.db import Database, database
from django_leasejobs.db.base import RowTable
from django_leasejobs.db.planner import KEEP_PLAN

from . import on_dead
from .claim import Claim, Lease
from .conflicts import Record
from .fence import FENCE, lease_table, lock_held
from .fragments import DUE_STATE
from .notify import wake_waiter
from .outcomes import Dead, ErrorDetails, Released, Retrying, RolledBack, Suspended, Unsuccessful
from .tuning import try_without_skipping, write_joined
from .undo import EXPIRED, IS_UNDOABLE

# A job's id, its token, and what its handler returned, encoded.
Result = tuple[int, int, str | None]


def succeed(results: Sequence[Result], *, wait: bool = False) -> int:
    """Mark jobs done, and return how many. If that is not all, `leases.statuses` says why.

    A job that someone else has locked is skipped, unless `wait` is set.
    """
    db = database()
    rows = result_table(db, results)
    waiting = f"{_mark_done(db)} FROM {rows.sql} WHERE {db.same_job} AND {FENCE}"
    if wait:
        write_joined(db, rows, waiting)
    elif not try_without_skipping(db, rows, waiting):
        write_joined(db, rows, mark_held_done(db, rows), planner=KEEP_PLAN)
    return db.changed


def result_table(db: Database, results: Sequence[Result]) -> RowTable:
    return lease_table(db, results, returned="text")


def mark_held_done(db: Database, rows: RowTable) -> str:
    held = f"WITH held AS MATERIALIZED ({lock_held(db, rows)})"
    return f"{held} {_mark_done(db)} FROM held WHERE {db.same_job}"


def _mark_done(db: Database) -> str:
    keeps_key = "key_held AND key_until = 'expired'"
    return f"""
        UPDATE leasejobs_job SET
        state = 'done', result = returned, finished_at = {db.now}, leased_until = NULL,
        {wake_waiter(db)},
        key_held = {keeps_key},
        key_expires_at = CASE WHEN {keeps_key} THEN {db.after("key_seconds")} END"""


def record(outcomes: Sequence[tuple[Claim, Unsuccessful]]) -> dict[Lease, tuple[str, str]]:
    """Store outcomes other than success, with their history and dead letters.

    Return the new state and the queue of each job that was changed. A request to cancel wins,
    and a job that has expired is cancelled instead of waiting again. See `undo` for workflows.
    """
    db = database()
    if not any(claim.has_on_dead and isinstance(outcome, Dead) for claim, outcome in outcomes):
        return _record(db, outcomes)
    with db.transaction():
        changed = _record(db, outcomes)
        on_dead.enqueue(db, [lease for lease, (state, _) in changed.items() if state == "dead"])
    return changed


def _record(
    db: Database, outcomes: Sequence[tuple[Claim, Unsuccessful]]
) -> dict[Lease, tuple[str, str]]:
    filled = ((*c.lease, *(_DEFAULTS | _values(c.name, o)).values()) for c, o in outcomes)
    rows = lease_table(db, filled, **_COLUMNS)
    expired = f"(NOT dead AND coalesce(expires_at <= {db.now}, false))"
    stops = f"(cancel_requested OR rolls_back OR {expired})"
    undoes, cancels = f"({stops} AND {IS_UNDOABLE})", f"({stops} AND NOT {IS_UNDOABLE})"
    ends = f"({cancels} OR (dead AND NOT {undoes}))"
    update = f"""
        WITH held AS MATERIALIZED ({lock_held(db, rows)})
        UPDATE leasejobs_job SET
            state = CASE WHEN {cancels} THEN 'cancelled' WHEN {undoes} THEN {DUE_STATE}
                         WHEN dead THEN 'dead' WHEN waits THEN 'waiting'
                         WHEN delay > 0 THEN 'scheduled'
                         WHEN new_limit_key IS NOT NULL THEN 'blocked' ELSE {DUE_STATE} END,
            leased_until = NULL,
            leased_by = CASE WHEN {ends} THEN leased_by ELSE '' END,
            finished_at = CASE WHEN {ends} THEN {db.now} END,
            run_at = CASE WHEN delay > 0 AND NOT {undoes} THEN {db.after("delay")} ELSE run_at END,
            due_at = CASE WHEN {undoes} THEN {db.now} WHEN waits THEN NULL
                          WHEN keeps_age AND delay = 0 THEN due_at ELSE {db.after("delay")} END,
            attempts = attempts - CASE WHEN started THEN 0 ELSE 1 END,
            failures = CASE WHEN {undoes} THEN 0 WHEN counts THEN failures + 1 ELSE failures END,
            workflow = CASE WHEN {undoes} THEN 'undoing' ELSE workflow END,
            expires_at = CASE WHEN NOT {undoes} THEN expires_at END,
            cancel_requested = (cancel_requested OR rolls_back) AND NOT {undoes},
            cancel_reason = coalesce(cancel_reason, reason, CASE
                WHEN {undoes} AND NOT (cancel_requested OR rolls_back) THEN {EXPIRED} END),
            losses = coalesce(new_losses, losses),
            apart = coalesce(isolated, apart),
            declined = new_declined,
            {wake_waiter(db)},
            limit_key = coalesce(new_limit_key, limit_key),
            key_held = key_held AND NOT {cancels} AND NOT ({ends} AND key_until <> 'expired')
        FROM held WHERE {db.same_job} RETURNING id, token, state, queue"""
    # The outcomes that this holder has just stored. If it stored them before, the inserts conflict.
    stored = f"""{rows.sql} JOIN leasejobs_job ON {db.same_job}
        AND CASE WHEN leased_until IS NULL AND state <> 'done' THEN token END = job_token"""
    history = Record(
        "leasejobs_failure",
        """job_id, token, attempt, kind, counted, worker, started_at, failed_at,
            exception, error, traceback, log""",
        select=f"""id, token, attempts, kind, counts, worker, started_at, {db.now},
            exception, message, traceback, nullif(log_lines, '')
        FROM {stored} WHERE kind IS NOT NULL ON CONFLICT (job_id, token) DO NOTHING""",
    )
    letters = Record(
        "leasejobs_deadletter",
        "job_id, token, name, queue, error, exception, frame, cause, died_at",
        select=f"""id, token, name, queue, message, exception, frame, cause, {db.now}
        FROM {stored} WHERE dead AND finished_at IS NOT NULL AND NOT cancel_requested
        ORDER BY id ON CONFLICT (job_id, token) DO NOTHING""",
    )
    records = [history, letters] if any(isinstance(o, Dead) for _, o in outcomes) else [history]
    changed = write_joined(db, rows, update, *records, planner=KEEP_PLAN)
    return {(job_id, token): (state, queue) for job_id, token, state, queue in changed}


def change_retry_delays(delays: Sequence[tuple[int, int, float]]) -> None:
    """For each (id, token, seconds), move the retry that this holder stored, if it still waits."""
    db = database()
    rows = lease_table(db, delays, delay="float8")
    statement = f"""
        WITH waiting AS MATERIALIZED (
            SELECT incoming.* FROM {rows.sql} JOIN leasejobs_job ON {db.same_job}
            AND CASE WHEN state = 'scheduled' THEN token END = job_token
            {db.lock("FOR NO KEY UPDATE OF leasejobs_job SKIP LOCKED")})
        UPDATE leasejobs_job SET run_at = {db.after("delay")}, due_at = {db.after("delay")}
        FROM waiting WHERE {db.same_job}"""
    write_joined(db, rows, statement)


# What `record` sends for each outcome. NULL in a `new_` column or in `isolated` changes nothing.
_COLUMNS = {
    **dict.fromkeys(("started", "dead", "keeps_age", "counts", "isolated"), "boolean"),
    **dict.fromkeys(("new_declined", "new_limit_key", *ErrorDetails._fields, "cause"), "text"),
    **dict.fromkeys(("waits", "rolls_back"), "boolean"),
    "reason": "text",
    "delay": "float8",
    "new_losses": "integer",
}
_DEFAULTS: dict[str, Any] = dict.fromkeys(_COLUMNS)
_DEFAULTS.update(started=True, dead=False, keeps_age=False, counts=False, delay=0.0)
_DEFAULTS.update(waits=False, rolls_back=False)


def _values(name: str, outcome: Unsuccessful) -> dict[str, Any]:
    """The columns in which an outcome differs from the defaults."""
    match outcome:
        case Suspended():
            own: dict[str, Any] = {"waits": outcome.waits, "delay": outcome.delay}
            return own | {"started": outcome.started, "new_losses": 0, "isolated": False}
        case RolledBack():
            return {"rolls_back": True, "reason": outcome.reason}
        case Released():
            return {
                "started": outcome.started,
                "keeps_age": not outcome.started,
                "delay": outcome.delay,
                "new_declined": outcome.declined,
                "new_limit_key": outcome.limit_key,
            } | ({"new_losses": 0, "isolated": False} if outcome.clears_losses else {})
        case Retrying():
            own = {"counts": outcome.counted, "keeps_age": outcome.keeps_age}
            own["delay"] = outcome.delay
        case Dead():
            own = {"counts": True, "dead": True}
    blame = {"new_losses": outcome.losses, "isolated": outcome.isolated}
    return own | blame | error_values(name, outcome.error)


def error_values(name: str, error: ErrorDetails) -> dict[str, Any]:
    """`cause` groups the dead letters of a handler that raised the same error at the same place."""
    cause = hashlib.sha256(f"{name} {error.exception} {error.frame}".encode()).hexdigest()[:12]
    return error._asdict() | {"cause": cause}

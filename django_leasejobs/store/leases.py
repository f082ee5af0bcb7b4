"""A lease between claim and outcome: start, renewal, progress, expiry and takeover."""

from collections.abc import Collection, Sequence

from django_leasejobs.db import database, stale_transactions
from django_leasejobs.db.planner import STOP_EARLY

from .claim import Claim, Lease, claim_columns, to_claims
from .fence import lease_table, lock_held, may_start
from .tuning import write_joined

# How long a start waits for the transaction of an enqueue that was told "duplicate".
_START_LOCK_WAIT = 0.1


def start(lease: Lease) -> bool:
    """Store that the handler is about to be called. Return False if it must not be.

    This frees a key that is held until the start. An enqueue that found the key taken has locked
    the row, so the handler starts after that transaction has ended, and sees its data.
    """
    db = database()
    rows = lease_table(db, [lease])
    statement = f"""
        UPDATE leasejobs_job SET
            unstarted_token = NULL, key_held = key_held AND key_until <> 'started'
        FROM {rows.sql} WHERE {db.same_job} AND {may_start(db)} RETURNING id"""
    return bool(db.write(statement, lock_timeout=_START_LOCK_WAIT, **rows.params))


def renew(leases: Collection[Lease], seconds: float) -> dict[Lease, bool]:
    """Extend leases. Return those that were renewed, each with whether its job is to be cancelled.

    A lease that has expired is still good until someone takes it over.
    """
    db = database()
    rows = lease_table(db, leases)
    statement = f"""
        WITH held AS MATERIALIZED ({lock_held(db, rows)})
        UPDATE leasejobs_job SET leased_until = {db.after("%(seconds)s")}
        FROM held WHERE {db.same_job} RETURNING id, token, cancel_requested"""
    renewed = write_joined(db, rows, statement, seconds=seconds)
    return {(job_id, token): bool(cancel) for job_id, token, cancel in renewed}


def expired(limit: int, skipped: Sequence[int] = ()) -> dict[Lease, str]:
    """Leases that have run out, each with the worker that held it."""
    db = database()
    statement = f"""
        SELECT id, token, leased_by FROM leasejobs_job
        WHERE state = 'leased' AND leased_until < {db.now} AND NOT {db.in_ids()}
        LIMIT %(limit)s"""
    rows = db.read(statement, planner=STOP_EARLY, limit=limit, ids=list(skipped))
    return {(job_id, token): worker for job_id, token, worker in rows}


def expired_suspects() -> dict[Lease, str]:
    """The expired leases of isolated jobs, each with its handler's name."""
    db = database()
    statement = f"""
        SELECT id, token, name FROM leasejobs_job
        WHERE state = 'leased' AND leased_until < {db.now} AND apart"""
    return {(job_id, token): name for job_id, token, name in db.read(statement)}


def take_over(leases: Collection[Lease], seconds: float) -> list[Claim]:
    """Lease the jobs that are still expired under a new token, which fences the old holder out.

    The caller never runs them. It only records each loss, and if it dies, this lease expires too.
    A job's age starts again from the moment that its lease expired.
    """
    db = database()
    rows = lease_table(db, leases)
    statement = f"""
        WITH held AS MATERIALIZED ({lock_held(db, rows)})
        UPDATE leasejobs_job SET
            token = token + 1, due_at = leased_until, leased_until = {db.after("%(seconds)s")},
            unstarted_token = CASE WHEN unstarted_token = token THEN token + 1 END
        FROM held WHERE {db.same_job} AND leased_until < {db.now}
        RETURNING {claim_columns(db)}"""
    return to_claims(write_joined(db, rows, statement, seconds=seconds))


def statuses(leases: Collection[Lease]) -> dict[Lease, str]:
    """Why a fenced write skipped these leases.

    "held": the row was only locked. "lost": the job has gone to someone else. Otherwise this holder
    has stored an outcome already, perhaps without hearing the reply, and this is the job's state.
    """
    if not leases:
        return {}
    db = database()
    rows = lease_table(db, leases)
    statement = f"""
        SELECT job_id, job_token, coalesce((
            SELECT CASE WHEN token <> job_token THEN 'lost'
                        WHEN leased_until IS NOT NULL THEN 'held' ELSE state END
            FROM leasejobs_job WHERE id = job_id), 'done')
        FROM {rows.sql}"""
    return {(job_id, token): status for job_id, token, status in db.read(statement, **rows.params)}


def save_progress(progress: Sequence[tuple[int, int, int, int | None]]) -> None:
    """Store each (id, token, done, total)."""
    db = database()
    rows = lease_table(db, progress, done="bigint", total="bigint")
    statement = f"""
        WITH held AS MATERIALIZED ({lock_held(db, rows)})
        UPDATE leasejobs_job SET progress_done = done, progress_total = total
        FROM held WHERE {db.same_job}"""
    write_joined(db, rows, statement)


def save_checkpoints(checkpoints: Sequence[tuple[int, int, str]]) -> set[Lease]:
    """Store each (id, token, encoded checkpoint). Return the leases for which it was stored."""
    db = database()
    rows = lease_table(db, checkpoints, reached="text")
    statement = f"""
        WITH held AS MATERIALIZED ({lock_held(db, rows)})
        UPDATE leasejobs_job SET checkpoint = reached
        FROM held WHERE {db.same_job} RETURNING id, token"""
    return set(write_joined(db, rows, statement))


def end_transactions(leases: Collection[Lease]) -> None:
    """End the transactions that these leases, or earlier ones of their jobs, left open.

    The caller holds the leases, so no one is still working under them. An idle timeout cannot do
    this: it cannot tell a frozen holder from a long call to an API.
    """
    stale_transactions.end(dict(sorted(leases)))


def unlock_expired(leases: Collection[Lease]) -> bool:
    """End each expired holder's transaction that locks its own job. Return whether there was any.

    While that lock is held, the lease can be neither renewed nor taken over.
    """
    return stale_transactions.end_if_locking(dict(sorted(leases)))

"""Recording a refused write, for a job that has no outcome to carry the error."""

from functools import partial

from django_leasejobs.db import Database, database

from . import on_dead
from .claim import Claim, claim_columns
from .conflicts import Record, write_records
from .finish import error_values
from .outcomes import ErrorDetails


def _history(db: Database, token: str, condition: str) -> Record:
    return Record(
        "leasejobs_failure",
        """job_id, token, attempt, kind, counted, worker, started_at, failed_at,
            exception, error, traceback""",
        select=f"""id, {token}, attempts, %(kind)s, false, %(worker)s, {db.now}, {db.now},
            %(exception)s, %(message)s, ''
        FROM leasejobs_job WHERE id = %(id)s AND {condition}
        ON CONFLICT (job_id, token) DO NOTHING""",
    )


def note(job_id: int, error: ErrorDetails) -> None:
    """Add to a job's history without changing the job: once for each of its tokens.

    The entry's token is `-1 - token`, which leaves the token itself for the attempt's failure.
    """
    db = database()
    write_records(db, _history(db, "-1 - token", "true"), id=job_id, **error._asdict())


def describe(job_id: int) -> tuple[Claim, int] | None:
    """A job as a claim would give it, and how many refusals its history has."""
    db = database()
    refusals = "SELECT count(*) FROM leasejobs_failure WHERE job_id = %(id)s AND kind = 'refused'"
    statement = f"SELECT ({refusals}), {claim_columns(db)} FROM leasejobs_job WHERE id = %(id)s"
    return next(((Claim(*job), count) for count, *job in db.read(statement, id=job_id)), None)


def set_aside(job: Claim, error: ErrorDetails, delay: float | None) -> bool:
    """Postpone a job that no one holds, or with no `delay` give it a dead letter.

    Return whether it was changed. Its token is raised, which fences out a holder that expired.
    """
    db = database()
    free = f"""
        SELECT id FROM leasejobs_job
        WHERE id = %(id)s AND finished_at IS NULL AND NOT cancel_requested
          AND coalesce(leased_until < {db.now}, true) {db.lock("FOR NO KEY UPDATE SKIP LOCKED")}"""
    change = f"state = 'scheduled', run_at = {db.after('%(delay)s')}"
    if delay is None:
        change = f"""state = 'dead', finished_at = {db.now},
            key_held = key_held AND key_until = 'expired'"""
    update = f"""
        UPDATE leasejobs_job SET {change}, token = token + 1, leased_until = NULL, leased_by = ''
        WHERE {db.among("id", free)} RETURNING id, token"""
    changed = f"finished_at = {db.now}" if delay is None else f"run_at = {db.after('%(delay)s')}"
    letter = Record(
        "leasejobs_deadletter",
        "job_id, token, name, queue, error, exception, frame, cause, died_at",
        select=f"""id, token, name, queue, %(message)s, %(exception)s, '', %(cause)s, {db.now}
        FROM leasejobs_job WHERE id = %(id)s AND state = 'dead' AND {changed}""",
    )
    history, values = _history(db, "token", changed), error_values(job.name, error)
    write = partial(write_records, db, update, history, letter, id=job.id, delay=delay, **values)
    if delay is not None or not job.has_on_dead:
        return bool(write())
    with db.transaction():
        on_dead.enqueue(db, deaths := write())
    return bool(deaths)

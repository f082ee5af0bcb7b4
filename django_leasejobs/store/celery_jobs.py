"""What a Celery task's attempt writes on its own job, and the ends that no attempt reported."""

from datetime import datetime
from typing import Any, NamedTuple

from django_leasejobs.db import Database, database
from django_leasejobs.db.planner import STOP_EARLY

from . import insert, on_dead
from .claim import Lease
from .fence import FENCE
from .insert import JobSettings

# The handler that tells Celery of an end: see `celery.late_reports`.
REPORTER = "leasejobs.celery.report_end"
# A report goes before any backlog, since the job that it is about may soon be pruned.
_FIRST = 100
# The condition of the index leasejobs_job_unreported.
_UNREPORTED = """state IN ('dead', 'cancelled') AND task_id IS NOT NULL
    AND (reported_token IS NULL OR reported_token < token)"""


class Rewrite(NamedTuple):
    """What a retry may change. The first three are encoded. With no `expires`, the job's stays."""

    args: str
    kwargs: str
    meta: str | None
    queue: str
    priority: int
    expires: datetime | None


def _update(db: Database, lease: Lease, changes: str, **params: Any) -> bool:
    """Change a job, and return True, if the caller still holds its lease."""
    fence = FENCE.replace("job_token", "%(token)s")
    statement = f"UPDATE leasejobs_job SET {changes} WHERE id = %(id)s AND {fence} RETURNING 1"
    return bool(db.write(statement, id=lease[0], token=lease[1], **params))


def set_task_id(lease: Lease, task_id: str) -> bool:
    return _update(database(), lease, "task_id = %(task_id)s", task_id=task_id)


def rewrite(lease: Lease, retry: Rewrite) -> bool:
    db = database()
    changes = f"""
        args = %(args)s, kwargs = %(kwargs)s, meta = %(meta)s, queue = %(queue)s,
        priority = %(priority)s, last_run_token = NULL,
        expires_at = {db.instant("%(expires)s") if retry.expires else "expires_at"}"""
    return _update(db, lease, changes, **retry._asdict())


def forbid_rerun(lease: Lease) -> bool:
    """If this attempt is interrupted, the next one must not call the task."""
    return _update(database(), lease, "last_run_token = token")


def allow_rerun(lease: Lease) -> bool:
    return _update(database(), lease, "last_run_token = NULL")


def mark_reported(lease: Lease) -> bool:
    """Celery is being told that the task has failed, so it must not run again unless replayed."""
    return _update(database(), lease, "last_run_token = token, reported_token = token")


def last_run_reported(job_id: int) -> bool | None:
    """Whether the attempt that forbade a rerun told Celery. None if the task may run again."""
    statement = """
        SELECT coalesce(reported_token >= last_run_token, false)
        FROM leasejobs_job AS job WHERE id = %(id)s AND last_run_token IS NOT NULL AND NOT EXISTS (
            SELECT 1 FROM leasejobs_deadletter WHERE job_id = job.id AND token >= last_run_token)"""
    return next((bool(told) for (told,) in database().read(statement, id=job_id)), None)


def probe() -> str:
    """A query that gives 0 seconds if an end waits to be reported."""
    return f"SELECT 0 FROM leasejobs_job WHERE {_UNREPORTED} ORDER BY finished_at LIMIT 1"


def enqueue_reports(limit: int) -> int:
    """Enqueue a report for each task that was cancelled, expired, timed out or crashed."""
    db = database()
    picked = f"""
        SELECT id FROM leasejobs_job WHERE {_UNREPORTED}
        ORDER BY finished_at LIMIT %(limit)s {db.lock("FOR NO KEY UPDATE SKIP LOCKED")}"""
    statement = f"""
        UPDATE leasejobs_job SET reported_token = token
        WHERE {db.among("id", picked)} RETURNING queue, id, meta, scope"""
    with db.transaction():
        rows = db.write(statement, planner=STOP_EARLY, limit=limit)
        for queue in {row[0] for row in rows}:
            jobs = (on_dead.job_data(None, *row[1:]) for row in rows if row[0] == queue)
            insert.insert_many(JobSettings(REPORTER, (), queue, _FIRST, "finished"), jobs)
    return len(rows)

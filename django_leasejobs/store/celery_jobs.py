"""What a Celery task's attempt writes on its own job, and the ends that no attempt reported."""

from collections import defaultdict
from datetime import datetime
from typing import Any, NamedTuple

from django_leasejobs.db import Database, database
from django_leasejobs.db.planner import STOP_EARLY
from django_leasejobs.values import payloads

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
    lock = db.lock("FOR NO KEY UPDATE SKIP LOCKED")
    with db.transaction():
        return _enqueue_reports(db, f"ORDER BY finished_at LIMIT %(limit)s {lock}", limit=limit)


def enqueue_reports_of(db: Database, job_ids: list[int]) -> None:
    """The same for dead jobs that the open transaction is about to replay."""
    _enqueue_reports(db, f"AND {db.in_ids()} {db.lock('FOR NO KEY UPDATE')}", ids=job_ids)


def _enqueue_reports(db: Database, which: str, **params: Any) -> int:
    # An attempt told Celery, and the job then died under a later token with no replay in between.
    is_told = """state = 'dead' AND reported_token >= last_run_token AND NOT EXISTS (
        SELECT 1 FROM leasejobs_deadletter AS letter
        WHERE job_id = job.id AND letter.token >= last_run_token AND letter.token < job.token)"""
    statement = f"""
        SELECT id, token, state, queue, meta, scope, {is_told}
        FROM leasejobs_job AS job WHERE {_UNREPORTED} {which}"""
    if not (rows := db.write(statement, planner=STOP_EARLY, **params)):
        return 0
    mark = f"UPDATE leasejobs_job SET reported_token = token WHERE {db.in_ids()}"
    db.write(mark, ids=[row[0] for row in rows])
    reports = defaultdict(list)
    for job_id, token, state, queue, meta, scope, told in rows:
        if not told:
            data = on_dead.job_data(None, job_id, meta, scope)
            reports[queue].append(data._replace(args=payloads.encode([job_id, token, state])))
    for queue, jobs in reports.items():
        insert.insert_many(JobSettings(REPORTER, (), queue, _FIRST, "finished"), jobs)
    return len(rows)

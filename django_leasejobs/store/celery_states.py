"""A Celery task's state: its latest job, and what was stored beside that job."""

from collections.abc import Collection
from typing import NamedTuple

from django_leasejobs.db import database

from .claim import Lease

_LATEST = "FROM leasejobs_job WHERE task_id = %(task_id)s ORDER BY id DESC LIMIT 1"


class TaskJob(NamedTuple):
    id: int
    token: int
    state: str
    name: str
    queue: str
    worker: str
    failures: int
    finished_at: float | None
    cancel_requested: bool
    # These are encoded, and are read only once the job has ended.
    args: str | None
    kwargs: str | None
    meta: str | None
    result: str | None


class StoredState(NamedTuple):
    state: str
    payload: str
    job_id: int
    token: int
    final: bool


def read(task_ids: Collection[str]) -> dict[str, tuple[TaskJob | None, StoredState | None]]:
    """One statement reads both, so that they are of the same instant. A void state is left out."""
    db = database()
    rows = db.table([(task_id,) for task_id in task_ids], wanted="text")
    large = ", ".join(
        f"CASE WHEN job.finished_at IS NOT NULL THEN job.{column} END"
        for column in ("args", "kwargs", "meta", "result")
    )
    statement = f"""
        SELECT wanted, job.id, job.token, job.state, job.name, job.queue, job.leased_by,
            job.failures, {db.epoch("job.finished_at")}, job.cancel_requested, {large},
            kept.state, kept.payload, kept.job_id, kept.token, kept.final
        FROM {rows.sql}
        LEFT JOIN leasejobs_job AS job
            ON job.id = (SELECT max(id) FROM leasejobs_job WHERE task_id = wanted)
        LEFT JOIN leasejobs_celerystate AS kept ON kept.task_id = wanted AND coalesce((
            SELECT state IN ('dead', 'cancelled') OR (state = 'leased' AND token = failed_token)
            FROM leasejobs_job WHERE id = failed_job_id), true)"""
    end = 1 + len(TaskJob._fields)
    return {
        row[0]: (row[1] and TaskJob(*row[1:end]), row[end] and StoredState(*row[end:]))
        for row in db.read(statement, **rows.params)
    }


def write(task_id: str, state: str, payload: str, *, final: bool, cause: Lease | None) -> None:
    """Replace the task's stored state. `cause` is the failed attempt that it comes from, if any."""
    db = database()
    columns = "state, payload, job_id, token, final, failed_job_id, failed_token, stored_at"
    statement = f"""
        INSERT INTO leasejobs_celerystate (task_id, {columns})
        VALUES (%(task_id)s, %(state)s, %(payload)s,
            coalesce((SELECT id {_LATEST}), 0), coalesce((SELECT token {_LATEST}), 0),
            %(final)s, %(failed_job)s, %(failed_token)s, {db.now})
        ON CONFLICT (task_id) DO UPDATE
        SET {", ".join(f"{column} = excluded.{column}" for column in columns.split(", "))}"""
    failed_job, failed_token = cause or (None, None)
    db.write(
        statement,
        task_id=task_id,
        state=state,
        payload=payload,
        final=final,
        failed_job=failed_job,
        failed_token=failed_token,
    )


def make_final(task_id: str, lease: Lease) -> bool:
    """Keep the state that this attempt has stored, once its job is done. Return if there is one."""
    statement = """
        UPDATE leasejobs_celerystate SET final = true
        WHERE task_id = %(task_id)s AND job_id = %(id)s AND token = %(token)s RETURNING 1"""
    return bool(database().write(statement, task_id=task_id, id=lease[0], token=lease[1]))


def clear_results(task_id: str) -> None:
    statement = "UPDATE leasejobs_job SET result = NULL WHERE task_id = %(id)s AND state = 'done'"
    database().write(statement, id=task_id)


def delete(task_id: str) -> None:
    database().write("DELETE FROM leasejobs_celerystate WHERE task_id = %(id)s", id=task_id)


def last_failure(job_id: int, token: int) -> tuple[str, str, str]:
    """The kind, the message and the traceback that a job died of, under this token."""
    statement = """
        SELECT kind, error, traceback FROM leasejobs_failure
        WHERE job_id = %(id)s AND token <= %(token)s ORDER BY token DESC LIMIT 1"""
    found = database().read(statement, id=job_id, token=token)
    [(kind, error, traceback)] = found or [("lost", "", "")]
    return kind, error, traceback

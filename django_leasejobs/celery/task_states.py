"""Read a task's state from its job's row, or from the state that is stored beside that row."""

from typing import Any

from celery import states
from celery.exceptions import TaskRevokedError, TimeLimitExceeded, WorkerLostError

from django_leasejobs.core import meta
from django_leasejobs.db import from_epoch
from django_leasejobs.exceptions import JobFailed
from django_leasejobs.store import celery_states
from django_leasejobs.store.celery_states import StoredState, TaskJob
from django_leasejobs.store.claim import Lease
from django_leasejobs.values import payloads


def stored_state_holds(job: TaskJob | None, stored: StoredState) -> bool:
    """Whether the stored state is still true, given the task's latest job."""
    if job is None:
        return True
    if stored.job_id != job.id:
        return False
    of_last_attempt = stored.token == job.token
    if job.state == "done":
        return of_last_attempt and bool(stored.final)
    if job.state in {"dead", "cancelled"}:
        ended = states.FAILURE if job.state == "dead" else states.REVOKED
        return stored.state == ended or (stored.state == states.PENDING and bool(stored.final))
    return of_last_attempt or stored.state == states.RETRY


def of_job(job: TaskJob, *, ignores_results: bool, extended: bool) -> dict[str, Any]:
    """Celery's record for a job. `ignores_results` is the task's own setting."""
    if job.finished_at is None:
        return {"status": states.PENDING, "result": None}
    headers = meta.read(job.meta).get("celery", {}).get("headers", {})
    record: dict[str, Any] = {"date_done": from_epoch(job.finished_at)}
    if job.state != "done":
        error, record["traceback"] = error_of((job.id, job.token), job.state, job.cancel_requested)
        record |= {
            "status": states.FAILURE if job.state == "dead" else states.REVOKED,
            "result": error,
        }
    elif headers.get("ignore_result", ignores_results):
        return {"status": states.PENDING, "result": None}
    else:
        result = None if job.result is None else payloads.decode(job.result)
        record |= {"status": states.SUCCESS, "result": result}
    for key, header in (("group_id", "group"), ("parent_id", "parent_id")):
        if header in headers:
            record[key] = headers[header]
    if extended:
        record |= {"name": job.name, "worker": job.worker, "queue": job.queue}
        record |= {
            "args": payloads.decode(job.args or "[]"),
            "kwargs": payloads.decode(job.kwargs or "{}"),
        }
        record["retries"] = headers.get("retries", 0) + job.failures - (job.state == "dead")
        if stamped := headers.get("stamped_headers"):
            record |= {"stamped_headers": stamped, **headers.get("stamps", {})}
    return record


def error_of(end: Lease, state: str, cancel_requested: bool) -> tuple[Exception, str | None]:
    """The exception and the traceback for an end that no attempt has reported."""
    if state == "cancelled":
        return TaskRevokedError("revoked" if cancel_requested else "expired"), None
    kind, message, traceback = celery_states.last_failure(*end)
    if kind == "timeout":
        return TimeLimitExceeded(message), traceback
    if kind in {"lost", "expired"} or message.startswith(WorkerLostError.__name__):
        return WorkerLostError(message.removeprefix(f"{WorkerLostError.__name__}: ")), traceback
    return JobFailed(message), traceback

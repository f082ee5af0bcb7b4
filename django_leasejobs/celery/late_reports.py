"""Telling Celery of a task that ended with no attempt to say so.

It was cancelled, it expired, or its process was killed. A chore enqueues one report for each such
end (`store.celery_jobs`), so the report has a lease and the task's own context, like any job.
A replay that comes before the chore enqueues the report itself.
"""

from functools import cache
from typing import TYPE_CHECKING, Any

from billiard.einfo import ExceptionInfo
from celery import Task, signals, states
from celery.app.task import Context

from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.running_job import running
from django_leasejobs.core.transactions import job_transaction
from django_leasejobs.db import database
from django_leasejobs.store import finish
from django_leasejobs.store.celery_jobs import REPORTER
from django_leasejobs.store.outcomes import Succeeded

from . import backend_cache, endings, failures, hooks, messages, requests, task_states
from .app import loaded_app
from .attempt import reporting_failure

if TYPE_CHECKING:
    from django_leasejobs.models import Job


@cache
def handler() -> HandlerSpec:
    return HandlerSpec(report_end, {"name": REPORTER})


def report_end(job_id: int, token: int, state: str) -> None:
    """Report that a job ended in `state` under `token`. It may have been replayed since."""
    from django_leasejobs.models import Job

    reporter, app = running.get(), loaded_app()
    backend_cache.keep_between_jobs(app)
    row = Job.objects.filter(pk=job_id)
    job = row.first()
    if reporter is None or job is None or (task := app.tasks.get(job.name)) is None:
        return
    request = _request(task, job)
    error, traceback = task_states.error_of((job_id, token), state, job.cancel_requested)
    task.request_stack.push(request)
    try:
        with job_transaction(database(), reporter, read_committed=True):
            if not finish.succeed([(*reporter.claim.lease, None)], wait=True):
                endings.lease_lost(reporter)
            # The lock keeps a replay waiting, so that this cannot overwrite what follows from one.
            if row.filter(state=state, token=token).select_for_update().exists():
                with reporting_failure((job_id, token)):
                    failures.report(task, request, error, traceback)
            else:
                failures.call_errbacks(task, request, error, traceback)
        reporter.success = Succeeded(stored=True)
        if state == "cancelled":
            _send_revoked(task, request, job)
        else:
            _call_hooks(task, request, error)
    finally:
        task.request_stack.pop()


def _request(task: Task, job: "Job") -> Context:
    message: Any = (job.meta or {}).get("celery", {})
    try:
        call = messages.restore(task.app, message, job.args, job.kwargs)
    except Exception:  # This may be what the job died of.
        call = messages.Call(job.args, job.kwargs, {})
    return requests.build(
        task,
        message,
        call,
        task_id=str(job.task_id),
        queue=job.queue,
        failures=job.failures - (job.state == "dead"),  # Those before its last attempt.
        redelivered=False,
    )


def _send_revoked(task: Task, request: Context, job: "Job") -> None:
    terminated = job.cancel_requested and bool(job.leased_by)
    details = {"terminated": terminated, "signum": None, "expired": not job.cancel_requested}
    signals.task_revoked.send(sender=task, request=request, **details)


def _call_hooks(task: Task, request: Context, error: Exception) -> None:
    try:
        raise error
    except Exception:
        hooks.failed(task, request, error, ExceptionInfo())
    hooks.returned(task, request, states.FAILURE, error)

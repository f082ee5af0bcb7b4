"""A job as a django.tasks result."""

from contextvars import ContextVar
from dataclasses import fields
from datetime import datetime
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.utils import timezone

from django_leasejobs.core.current_job import current_job

from .api import AnyResult, AnyTask, TaskError, TaskResult, TaskResultStatus

if TYPE_CHECKING:
    from django_leasejobs.models import Job

_STATUS = {
    "leased": TaskResultStatus.RUNNING,
    "done": TaskResultStatus.SUCCESSFUL,
    "dead": TaskResultStatus.FAILED,
    "cancelled": TaskResultStatus.FAILED,
}
_CANCELLED = TaskError(
    exception_class_path="concurrent.futures.CancelledError", traceback="The job was cancelled."
)

_running: ContextVar[AnyResult | None] = ContextVar("leasejobs_task_result", default=None)


def running_result(task: AnyTask, alias: str) -> AnyResult:
    """The result of the job that is running here. It is read once for each attempt."""
    from django_leasejobs.models import Job

    if (result := _running.get()) is None:
        _running.set(result := result_of(Job.objects.get(pk=current_job().id), task, alias))
    return result


def result_of(job: "Job", task: AnyTask, alias: str) -> AnyResult:
    has_history = job.attempts > (1 if job.state in {"leased", "done"} else 0)
    history = list(job.history.filter(token__gt=0).order_by("token")) if has_history else []
    # An attempt that snoozed or was stopped by a shutdown leaves no record of its worker.
    workers = {failure.attempt: failure.worker for failure in history}
    workers.setdefault(job.attempts, job.leased_by)
    errors = [
        TaskError(exception_class_path=entry.exception, traceback=entry.traceback or entry.error)
        for entry in history
    ]
    last_start = job.started_at if job.attempts else None
    result: AnyResult = TaskResult(
        task=_as_enqueued(
            task,
            backend=alias,
            queue_name=job.queue,
            priority=job.priority,
            run_after=(job.meta or {}).get("run_after"),
        ),
        id=str(job.pk),
        status=_STATUS.get(job.state, TaskResultStatus.READY),
        enqueued_at=_naive_without_use_tz(job.enqueued_at),
        started_at=_naive_without_use_tz(history[0].started_at if history else last_start),
        last_attempted_at=_naive_without_use_tz(last_start),
        finished_at=_naive_without_use_tz(job.finished_at),
        args=job.args,
        kwargs=job.kwargs,
        backend=alias,
        errors=[*errors, _CANCELLED] if job.state == "cancelled" else errors,
        worker_ids=[workers.get(attempt, "") for attempt in range(1, job.attempts + 1)],
    )
    return amend(result, _return_value=job.result)


def _as_enqueued(declared: AnyTask, **changes: object) -> AnyTask:
    """Like `Task.using`, but it does not validate the task against today's settings."""
    task = object.__new__(type(declared))
    for field in fields(task):
        object.__setattr__(task, field.name, changes.get(field.name, getattr(declared, field.name)))
    return task


def amend(result: AnyResult, **changes: Any) -> AnyResult:
    """Change a result in place, as Django's own backends do."""
    for name, value in changes.items():
        object.__setattr__(result, name, value)
    return result


def _naive_without_use_tz(instant: datetime | None) -> datetime | None:
    if instant is None or settings.USE_TZ:
        return instant
    return timezone.make_naive(instant, timezone.get_default_timezone())

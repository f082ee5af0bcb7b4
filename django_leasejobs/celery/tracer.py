"""One attempt of a Celery task: its signals and hooks, in the order of Celery's own worker.

Celery's tracer sends a task's successors before it stores the result, with no hook in between.
Here they have to commit together with the job's end, so this module calls the task itself.
"""

import os
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from billiard.einfo import ExceptionInfo
from celery import Signature, Task, states
from celery._state import _task_stack
from celery.app.task import Context
from celery.app.trace import task_has_custom
from celery.exceptions import Ignore, Reject, Retry, WorkerLostError

from django_leasejobs import exceptions
from django_leasejobs.core import meta
from django_leasejobs.core.running_job import RunningJob, Stopped, running
from django_leasejobs.db.errors import is_outage
from django_leasejobs.store import celery_jobs

from . import backend_cache, endings, hooks, messages, requests
from .attempt import Attempt, current_attempt
from .interrupts import SoftLimit, Terminable

_REQUEUE_DELAY = 1.0


class Tracer:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._has_call = task_has_custom(task, "__call__")
        # Celery's own way to say that a task must not run again when its worker dies.
        self._runs_once = task.reject_on_worker_lost is False
        if "on_replace" not in vars(task):
            task.on_replace = partial(_replace_later, task, task.on_replace)

    def run(self, /, *args: Any, **kwargs: Any) -> object:
        if (job := running.get()) is None:  # A handler can be called like its function.
            return self._task(*args, **kwargs)
        try:
            return self._run(job, list(args), kwargs)
        except BaseException as error:
            if job.retry_delay is None and not isinstance(error, exceptions.Retry):
                job.options = replace(job.options, max_attempts=1)  # An error is final.
            raise

    def _run(self, job: RunningJob, args: list[Any], kwargs: dict[str, Any]) -> object:
        task, request = self._task, self._request(job, args, kwargs)
        backend_cache.keep_between_jobs(task.app)
        attempt = Attempt(job, task, request)
        current_attempt.set(attempt)
        _task_stack.push(task)
        task.request_stack.push(request)
        try:
            return self._trace(attempt)
        finally:
            task.request_stack.pop()
            _task_stack.pop()
            current_attempt.set(None)

    def _request(self, job: RunningJob, args: list[Any], kwargs: dict[str, Any]) -> Context:
        claim = job.claim
        message: Any = meta.read(claim.meta).get("celery", {})
        if (task_id := message.get("headers", {}).get("id")) is None:
            celery_jobs.set_task_id(claim.lease, task_id := requests.derived_id(claim))
        return requests.build(
            self._task,
            message,
            messages.restore(self._task.app, message, args, kwargs),
            task_id=task_id,
            queue=claim.queue,
            failures=claim.failures,
            redelivered=claim.attempt > claim.failures + 1,
        )

    def _trace(self, attempt: Attempt) -> object:
        task, request, began = attempt.task, attempt.request, time.monotonic()
        if attempt.job.claim.attempt > 1 or self._runs_once:
            self._refuse_rerun(attempt)
        hooks.prerun(task, request)
        state: str | None = None
        value: object = None
        try:
            if task.track_started and not request.ignore_result:
                started = {"pid": os.getpid(), "hostname": request.hostname}
                task.backend.store_result(request.id, started, states.STARTED, request=request)
            try:
                value = self._call(attempt)
                endings.succeed(attempt, value, at_once=self._runs_once)
            except Ignore as ignored:
                state, value = states.IGNORED, ignored
                endings.ignore(attempt, ignored)
                return None
        except Exception as error:
            state, value = _state_after(error), error
            self._end_with(attempt, error)
        else:
            state = states.SUCCESS
            hooks.succeeded(task, request, value, time.monotonic() - began)
            return None if request.ignore_result else value
        finally:
            hooks.postrun(task, request, state, value)

    def _call(self, attempt: Attempt) -> object:
        task, request = attempt.task, attempt.request
        task.before_start(request.id, request.args, request.kwargs)
        call = task if self._has_call else task.run
        seconds = request.soft_time_limit or task.soft_time_limit
        with Terminable(attempt.job), SoftLimit(seconds) if seconds else nullcontext():
            value = call(*request.args, **request.kwargs)
        if attempt.job.stop_noticed:
            raise Stopped
        return value

    def _refuse_rerun(self, attempt: Attempt) -> None:
        """End the job if an interrupted attempt was the last that may call the task."""
        claim = attempt.job.claim
        if claim.attempt > 1 and (reported := celery_jobs.last_run_reported(claim.id)) is not None:
            if reported:
                celery_jobs.mark_reported(claim.lease)
                raise WorkerLostError("The task failed, and its worker died before storing that.")
            raise WorkerLostError(
                "Its worker died or stopped while the task ran, so its work may be half done. "
                "It has reject_on_worker_lost=False, and runs again only if it is replayed."
            )
        if self._runs_once and not celery_jobs.forbid_rerun(claim.lease):
            endings.lease_lost(attempt.job)

    def _end_with(self, attempt: Attempt, error: Exception) -> NoReturn:
        """Raise what gives the job the outcome that Celery's worker would give the task."""
        job, task, request = attempt.job, attempt.task, attempt.request
        if isinstance(error, Retry):
            job.retry_delay = endings.retry(attempt, error)
            job.options = replace(job.options, max_attempts=_attempts_with_retry(attempt))
            hooks.retried(task, request, error, ExceptionInfo())
            raise error.exc if isinstance(error.exc, Exception) else error
        if isinstance(error, Reject) and error.requeue:
            error = exceptions.Snooze(_REQUEUE_DELAY)
        if isinstance(error, exceptions.Retry | exceptions.Snooze):
            if self._runs_once:
                celery_jobs.allow_rerun(job.claim.lease)
        elif not (job.stop_reason or is_outage(error)):
            # Otherwise the worker decides. If the job dies, `late_reports` tells Celery.
            job.check_shortage, info = None, ExceptionInfo()
            endings.fail(attempt, error, info.traceback)
            hooks.failed(task, request, error, info)
        raise error


def _state_after(error: Exception) -> str:
    if isinstance(error, Retry | exceptions.Retry | exceptions.Snooze):
        return str(states.RETRY)
    return str(states.REJECTED if isinstance(error, Reject) else states.FAILURE)


def _attempts_with_retry(attempt: Attempt) -> int:
    """`self.retry()` has applied its own maximum, which may be above the task's."""
    return max((attempt.task.max_retries or 0) + 1, attempt.job.claim.failures + 2)


def _replace_later(task: Task, on_replace: Callable[[Signature], object], sig: Signature) -> object:
    """Send the replacement in the attempt's last transaction, so that it is sent once."""
    attempt = current_attempt.get()
    if attempt is None or attempt.task is not task or task.request.is_eager:
        return on_replace(sig)

    def send() -> None:
        with suppress(Ignore):
            on_replace(sig)

    attempt.replacement = send
    raise Ignore("Replaced by new task")

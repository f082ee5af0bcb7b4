"""Django's task_started and task_finished, sent by receivers of our own signals."""

import traceback
from typing import Any

from django.dispatch import Signal
from django.utils import timezone

from django_leasejobs import signals
from django_leasejobs.core import registry
from django_leasejobs.core.groups import deciding_error, gives_up
from django_leasejobs.core.running_job import running
from django_leasejobs.db.errors import is_outage
from django_leasejobs.exceptions import GiveUp, JobTimeout, Retry
from django_leasejobs.signals import JobInfo

from . import api
from .results import amend, result_of, running_result
from .task_spec import TaskSpec


def connect() -> None:
    TaskSpec.own_signals.started.connect(_started)
    TaskSpec.own_signals.succeeded.connect(_succeeded)
    signals.job_failed.connect(_failed)
    signals.job_dead_lettered.connect(_died)


def _handler(job: JobInfo) -> TaskSpec | None:
    handler = registry.find(job.name)
    return handler if isinstance(handler, TaskSpec) else None


def _send(signal: Signal, result: api.AnyResult) -> None:
    signal.send_robust(type(api.task_backends[result.backend]), task_result=result)


def _finish(result: api.AnyResult, status: api.TaskResultStatus, **changes: Any) -> None:
    amend(result, status=status, finished_at=timezone.now(), **changes)
    _send(api.signals.task_finished, result)


def _started(job: JobInfo, **kwargs: object) -> None:
    if handler := _handler(job):
        _send(api.signals.task_started, running_result(handler.task, handler.alias))


def _succeeded(job: JobInfo, result: object, **kwargs: object) -> None:
    if handler := _handler(job):
        task_result = running_result(handler.task, handler.alias)
        _finish(task_result, api.TaskResultStatus.SUCCESSFUL, _return_value=result)


def _failed(job: JobInfo, exception: BaseException, **kwargs: object) -> None:
    """Finish a task whose last attempt raised. Receivers can still read sys.exc_info()."""
    if (current := running.get()) is None or (handler := _handler(job)) is None:
        return
    leaf = deciding_error(exception, handler.options)
    counts = isinstance(leaf, Retry) or not (isinstance(leaf, JobTimeout) or is_outage(leaf))
    is_last = current.claim.failures + 1 >= handler.options.max_attempts
    if isinstance(leaf, GiveUp) or (counts and (is_last or gives_up(leaf, handler.options))):
        result, cls = running_result(handler.task, handler.alias), type(leaf)
        error = api.TaskError(
            exception_class_path=f"{cls.__module__}.{cls.__qualname__}",
            traceback="".join(traceback.format_exception(exception)),
        )
        _finish(result, api.TaskResultStatus.FAILED, errors=[*result.errors, error])


def _died(job: JobInfo, **kwargs: object) -> None:
    """Finish a task that died in another way, such as by a timeout or a crash."""
    from django_leasejobs.models import Job

    if (handler := _handler(job)) and (stored := Job.objects.filter(pk=job.id).first()):
        last = stored.history.order_by("token").last()
        if last is not None and last.kind != last.Kind.RAISED:
            _send(api.signals.task_finished, result_of(stored, handler.task, handler.alias))

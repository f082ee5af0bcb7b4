"""A task's hooks and Celery's task signals. A hook cannot change how its task has ended."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from billiard.einfo import ExceptionInfo
from celery import Task, signals, states
from celery.app.task import Context
from celery.exceptions import Reject, Retry

from django_leasejobs.core import logs

_NO_AFTER_RETURN = {None, states.IGNORED, states.RETRY, states.REJECTED}


def prerun(task: Task, request: Context) -> None:
    if signals.task_received.receivers:
        signals.task_received.send(sender=None, request=_as_received(task, request))
    if signals.task_prerun.receivers:
        signals.task_prerun.send(sender=task, task=task, **_call(request))
    task.app.loader.on_task_init(request.id, task)


def any_after_success(task: Task) -> bool:
    """Whether any hook runs after a success. It may expect the result to be stored by then."""
    cls = type(task)
    own = cls.on_success is not Task.on_success or cls.after_return is not Task.after_return
    return own or bool(signals.task_success.receivers or signals.task_postrun.receivers)


def succeeded(task: Task, request: Context, value: object, seconds: float) -> None:
    _logged(task.on_success, value, request.id, request.args, request.kwargs)
    if signals.task_success.receivers:
        signals.task_success.send(sender=task, result=value, runtime=seconds)


def retried(task: Task, request: Context, reason: Retry, info: ExceptionInfo) -> None:
    _logged(task.on_retry, reason.exc, request.id, request.args, request.kwargs, info)
    signals.task_retry.send(sender=task, request=request, reason=reason, einfo=info)


def failed(task: Task, request: Context, error: BaseException, info: ExceptionInfo) -> None:
    if not isinstance(error, Reject):
        _logged(task.on_failure, error, request.id, request.args, request.kwargs, info)
    details = {"exception": error, "traceback": error.__traceback__, "einfo": info}
    signals.task_failure.send(sender=task, **details, **_call(request))


def returned(task: Task, request: Context, state: str | None, value: object) -> None:
    if state not in _NO_AFTER_RETURN:
        _logged(task.after_return, state, value, request.id, request.args, request.kwargs, None)


def postrun(task: Task, request: Context, state: str | None, value: object) -> None:
    returned(task, request, state, value)
    if signals.task_postrun.receivers:
        signals.task_postrun.send(
            sender=task, task=task, retval=value, state=state, **_call(request)
        )
    _logged(task.app.loader.on_process_cleanup)


def _call(request: Context) -> dict[str, Any]:
    return {"task_id": request.id, "args": request.args, "kwargs": request.kwargs}


def _logged(hook: Callable[..., object], *args: object) -> None:
    try:
        hook(*args)
    except Exception:
        logs.logger.exception("The hook %s failed after its task had ended.", hook)


def _as_received(task: Task, request: Context) -> SimpleNamespace:
    """The attributes of Celery's worker-side Request, which needs a broker's message to exist."""
    known = {key: request.get(key) for key in {*vars(Context), *vars(request)} if key[0] != "_"}
    names = dict.fromkeys(("name", "type", "task_name"), task.name)
    own = {"task": task, "app": task.app, "task_id": request.id, "request_dict": vars(request)}
    return SimpleNamespace(**known | names | own)

"""A task as a handler: its options, its signature, and how it is called."""

import functools
import inspect
import json
from collections.abc import Collection, Coroutine, Mapping, Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Any

from django.dispatch import Signal

from django_leasejobs import conf
from django_leasejobs.core.backoff import Backoff
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.handlers import read_on_dead
from django_leasejobs.core.options import Template
from django_leasejobs.core.running_job import OwnSignals
from django_leasejobs.core.signatures import POSITIONAL, Accepted, exactly, signature_of
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.store.insert import JobData
from django_leasejobs.values import json_size, payloads
from django_leasejobs.values.durations import Duration

from .api import AnyTask, TaskContext, normalize_json, task_backends
from .results import running_result

# The options that can have a default in the backend's OPTIONS.
BACKEND_OPTIONS = ("max_attempts", "backoff", "timeout", "retry_on", "give_up_on", "keep_logs")
_OWN_OPTIONS = (
    *BACKEND_OPTIONS, "ordered_by", "fair_by", "expires", "on_dead",
    "key", "debounce", "debounce_max",
)  # fmt: skip


@dataclass(frozen=True, slots=True, kw_only=True)
class LeaseJobsTask(AnyTask):
    """A task with our options for `@task(...)`. `...` means the backend's default."""

    max_attempts: int | EllipsisType = ...
    backoff: Backoff | Duration | EllipsisType = ...
    timeout: Duration | EllipsisType | None = ...
    retry_on: type[BaseException] | Collection[type[BaseException]] | EllipsisType | None = ...
    give_up_on: type[BaseException] | Collection[type[BaseException]] | EllipsisType = ...
    keep_logs: bool | EllipsisType = ...
    ordered_by: Template | EllipsisType | None = ...
    fair_by: Template | EllipsisType | None = ...
    expires: Duration | EllipsisType | None = ...
    on_dead: object = ...
    key: Template | EllipsisType | None = ...
    debounce: Duration | EllipsisType | None = ...
    debounce_max: Duration | EllipsisType | None = ...


def _own_options(task: AnyTask) -> dict[str, Any]:
    given = {name: getattr(task, name) for name in _OWN_OPTIONS if isinstance(task, LeaseJobsTask)}
    return {name: value for name, value in given.items() if value is not ...}


def with_defaults(task: AnyTask, backend_options: Mapping[str, Any]) -> dict[str, Any]:
    """Tasks are not written to be run again, so an exception is final unless they say so."""
    defaults, own = {"max_attempts": 1, **backend_options}, _own_options(task)
    if own.get("max_attempts") == 1:
        defaults.pop("retry_on", None)
    return defaults | dict(read_on_dead(own, task.func.__qualname__))


class TaskSpec(HandlerSpec):
    """A task as its module declares it, on the backend `alias`."""

    json_only = True
    own_signals: OwnSignals = OwnSignals(Signal(), Signal())

    def __init__(self, name: str, task: AnyTask, alias: str) -> None:
        self.task, self.alias = task, alias
        given = with_defaults(task, getattr(task_backends[alias], "task_defaults", {}))
        given |= {"name": name, "queue": task.queue_name, "priority": int(task.priority)}
        super().__init__(functools.wraps(task.func)(functools.partial(self._run)), given)
        self.options = replace(
            self.options,
            crash_counts_at_once=False,
            is_async=inspect.iscoroutinefunction(task.func),
        )

    def accepted(self) -> Accepted:
        # Use the decorator's own signature, since it may supply arguments itself.
        signature = signature_of(self.task.func, follow_wrapped=False)
        parameters = list(signature.parameters.values())
        if self.task.takes_context and parameters and parameters[0].kind in POSITIONAL:
            del parameters[0]
        return exactly(signature.replace(parameters=parameters))

    def job_data(
        self, args: Sequence[object], kwargs: dict[str, object], meta: str | None = None
    ) -> JobData:
        try:
            args, kwargs = _plain(args), _plain(kwargs)
        except payloads.Unstorable as error:
            raise InvalidArguments(f"{self.name}: {error.about('the call')}") from None
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidArguments(
                f"{self.name}: a task's arguments must be plain JSON. {error!s:.200}."
            ) from None
        return super().job_data(args, kwargs, meta)

    def _run(self, /, *args: object, **kwargs: object) -> object:
        if self.task.takes_context:
            args = (TaskContext(task_result=running_result(self.task, self.alias)), *args)
        value = self.task.func(*args, **kwargs)
        return _awaited(value) if inspect.iscoroutine(value) else _result(value)


async def _awaited(coroutine: Coroutine[Any, Any, object]) -> object:
    return _result(await coroutine)


def _result(value: object) -> object:
    try:
        return None if value is None else _plain(value)
    except payloads.Unstorable:
        return value  # It is too large, so the job ends done without it.


def _plain(value: object) -> Any:
    """What any backend would give back: tuples become lists, and keys strings."""
    if json_size.exceeds(value, limit := conf.config().max_payload):
        raise payloads.too_large(limit)
    return json.loads(json.dumps(normalize_json(value)))

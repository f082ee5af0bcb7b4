"""`@job`, and the `Handler` that it gives to a project."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Self, TypeVar, Unpack, overload

from asgiref.sync import sync_to_async

from django_leasejobs.db import database
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.store.insert import JobData
from django_leasejobs.values.durations import Duration

from . import options, registry
from .enqueue import caller_meta, enqueue_many, enqueue_one
from .handler_spec import HandlerSpec
from .running_job import running
from .transactions import job_transaction

if TYPE_CHECKING:
    from django_leasejobs.models import Job

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)


@dataclass(frozen=True, slots=True)
class Bound:
    """A job that is described and checked, but not enqueued."""

    handler: "Handler[..., Any]"
    data: JobData

    def enqueue(self) -> "Job":
        return enqueue_one(spec_of(self.handler).settings, self.data)


class Handler(Generic[P, R_co]):
    """A function under `@job`. Calling it calls the function, here and now."""

    # A template would otherwise run it.
    do_not_call_in_templates = True

    def __init__(self, spec: HandlerSpec) -> None:
        functools.update_wrapper(self, spec.func, updated=())
        self._spec = spec
        self.func: Callable[P, R_co] = spec.func
        self.name, self.options = spec.name, spec.options

    def __repr__(self) -> str:
        return f"<Handler {self.name}>"

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R_co:
        return self.func(*args, **kwargs)

    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> "Job":
        """Store a job, in the caller's transaction if there is one.

        If its key is taken, return the job that holds it, with `duplicate` set.
        """
        return enqueue_one(self._spec.settings, self._spec.job_data(args, kwargs, caller_meta()))

    async def aenqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> "Job":
        return await sync_to_async(lambda: self.enqueue(*args, **kwargs))()

    def enqueue_many(self, calls: Iterable[Mapping[str, Any]], /) -> int:
        """Store a job for each dict of keyword arguments, all or none. Return how many were new."""
        spec = self._spec
        with job_transaction(database(), running.get()):
            created, _ = enqueue_many(spec.settings, spec.many_job_data(calls, caller_meta()))
        return created

    def bind(self, /, *args: P.args, **kwargs: P.kwargs) -> Bound:
        """Describe a job without enqueuing it."""
        return Bound(self, self._spec.job_data(args, kwargs, caller_meta()))

    def using(
        self,
        *,
        run_at: datetime | None = None,
        delay: Duration | None = None,
        key: object = None,
        queue: str | None = None,
        priority: int | None = None,
    ) -> Self:
        """A variant of this handler that enqueues differently. `key` is taken as it is."""
        spec = self._spec.using(run_at=run_at, delay=delay, key=key, queue=queue, priority=priority)
        variant = object.__new__(type(self))
        vars(variant).update(vars(self), _spec=spec)
        return variant


@overload
def job(func: Callable[P, R], /, **given: Unpack[options.JobOptions]) -> Handler[P, R]: ...
@overload
def job(**given: Unpack[options.JobOptions]) -> Callable[[Callable[P, R]], Handler[P, R]]: ...
def job(func: Callable[P, R] | None = None, /, **given: Any) -> Any:
    """Make a function a handler. Use it bare, or call it with options."""

    def declare(func: Callable[P, R]) -> Handler[P, R]:
        if not callable(func) or not hasattr(func, "__qualname__") or isinstance(func, Handler):
            raise InvalidOption(
                f"@job goes on a plain function, not {func!r:.60}. Its options are keywords."
            )
        registry.register(spec := HandlerSpec(func, given))
        return Handler(spec)

    return declare if func is None else declare(func)


def as_handler(obj: object) -> Handler[..., Any]:
    """Return `obj` if it is a handler, or a handler that runs it if it is a django.tasks task."""
    if isinstance(obj, Handler):
        return obj
    if isinstance(obj, Bound):
        raise InvalidOption(
            f"A bound job is not a handler. Pass {obj.handler.name} itself, "
            "and its arguments beside it."
        )
    for source in registry.sources:
        if spec := source.adapt(obj):
            return Handler(spec)
    raise InvalidOption(
        f"{obj!r:.100} is not a handler. Pass a function that is under @job or @task, "
        "without calling it."
    )


def spec_of(obj: object) -> HandlerSpec:
    """The internal side of a handler or a task."""
    return as_handler(obj)._spec

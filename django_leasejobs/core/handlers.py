"""`@job`, and the `Handler` that it gives to a project."""

import importlib
import operator
import pickle
import pkgutil
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from types import MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Self, TypeVar, Unpack, overload

from asgiref.sync import sync_to_async

from django_leasejobs.db import database
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.store.insert import JobData
from django_leasejobs.values.durations import Duration
from django_leasejobs.values.text import shown

from . import declaration, on_dead, options, reachability, registry
from .enqueue import caller_meta, enqueue_many, enqueue_one
from .function_like import FunctionLike, plain_function
from .handler_spec import METHOD, HandlerSpec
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


class Handler(FunctionLike, Generic[P, R_co]):
    """A function under `@job`. Calling it calls the function, here and now."""

    # A template would otherwise run it.
    do_not_call_in_templates = True

    def __init__(self, spec: HandlerSpec) -> None:
        super().__init__(spec.func, spec.name)
        self._spec = spec
        self.func: Callable[P, R_co] = spec.func
        self.name, self.options = spec.name, spec.options
        # For a variant: the handler that it was made from, and the arguments of `using`.
        self._made_from: tuple[Self, dict[str, Any]] | None = None

    def __repr__(self) -> str:
        return f"<Handler {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it by reference, like a function."""
        if self._made_from:
            original, given = self._made_from
            return operator.methodcaller("using", **given), (original,)
        spec = self._spec
        if declaration.published(spec.module, spec.qualname) is self:
            return pkgutil.resolve_name, (f"{spec.module}:{spec.qualname}",)
        module = spec.declaration.module if spec.declaration else spec.module
        for name, value in getattr(sys.modules.get(module), "__dict__", {}).items():
            if value is self:
                return pkgutil.resolve_name, (f"{module}:{name}",)
        if not registry.owns_its_name(spec):
            raise pickle.PicklingError(f"{self.name}: {reachability.refusal(spec)}")
        return _registered, (module, self.name)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R_co:
        return self.func(*args, **kwargs)

    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> "Job":
        """Store a job, in the caller's transaction if there is one.

        If its key is taken, return the job that holds it, with `duplicate` set.
        """
        spec = self._checked_spec()
        return enqueue_one(spec.settings, spec.job_data(args, kwargs, caller_meta()))

    async def aenqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> "Job":
        return await sync_to_async(lambda: self.enqueue(*args, **kwargs))()

    def enqueue_many(self, calls: Iterable[Mapping[str, Any]], /) -> int:
        """Store a job for each dict of keyword arguments, all or none. Return how many were new."""
        spec = self._checked_spec()
        with job_transaction(database(), running.get()):
            created, _ = enqueue_many(spec.settings, spec.many_job_data(calls, caller_meta()))
        return created

    def bind(self, /, *args: P.args, **kwargs: P.kwargs) -> Bound:
        """Describe a job without enqueuing it."""
        return Bound(self, self._checked_spec().job_data(args, kwargs, caller_meta()))

    def using(
        self,
        *,
        run_at: datetime | None = None,
        delay: Duration | None = None,
        key: object = None,
        queue: str | None = None,
        priority: int | None = None,
        expires: datetime | Duration | None = None,
    ) -> Self:
        """A variant of this handler that enqueues differently. `key` is taken as it is."""
        given = {"run_at": run_at, "delay": delay, "key": key, "queue": queue, "priority": priority}
        given["expires"] = expires
        variant = object.__new__(type(self))
        vars(variant).update(vars(self), _spec=self._spec.using(**given), _made_from=(self, given))
        return variant

    def _checked_spec(self) -> HandlerSpec:
        if why := reachability.refusal(self._spec):
            raise InvalidOption(f"{self.name} cannot be enqueued: {why}")
        return self._spec


class _MethodHandler(Handler[P, R_co]):
    """`@job` on a method. Other handlers do not bind, so they can be a class's attributes."""

    def __init__(self, spec: HandlerSpec) -> None:
        super().__init__(spec)
        why = f"a job cannot store the object that a method is called on. {METHOD}"
        self._method = plain_function(spec.func, f"{spec.name} cannot be enqueued: {why}")

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self._method, instance)


def _registered(module: str, name: str) -> object:
    if registry.find(name) is None:
        importlib.import_module(module)
    return registry.require(name).handler


@overload
def job(func: Callable[P, R], /, **given: Unpack[options.JobOptions]) -> Handler[P, R]: ...
@overload
def job(**given: Unpack[options.JobOptions]) -> Callable[[Callable[P, R]], Handler[P, R]]: ...
def job(func: Callable[P, R] | None = None, /, **given: Any) -> Any:
    """Make a function a handler. Use it bare, or call it with options."""

    def declare(func: Callable[P, R]) -> Handler[P, R]:
        _check_declarable(func, given)
        spec = HandlerSpec(
            func, read_on_dead(given, getattr(func, "__qualname__", given.get("name")))
        )
        spec.declaration = declaration.here(func)
        binds = spec.receiver == "self" and not isinstance(func, staticmethod)
        handler: Handler[P, R] = _MethodHandler(spec) if binds else Handler(spec)
        spec.handler = handler
        registry.register(spec)
        return handler

    return declare if func is None else declare(func)


def _check_declarable(func: object, given: Mapping[str, Any]) -> None:
    if isinstance(func, classmethod):
        raise InvalidOption(
            f"@job cannot go on the class method {func.__func__.__name__}. {METHOD}"
        )
    if not callable(func) or isinstance(func, Handler):
        raise InvalidOption(
            f"@job goes on a plain function, not {shown(func)}. Its options are keywords."
        )
    if not hasattr(func, "__qualname__") and "name" not in given:
        raise InvalidOption(
            f"{shown(func)} has no name to store its jobs under. Give it one with name=."
        )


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
    if isinstance(inner := getattr(obj, "__wrapped__", None), Handler):
        raise InvalidOption(
            f"{inner.name} has a decorator above @job. {reachability.DECORATOR_ORDER}"
        )
    raise InvalidOption(
        f"{shown(obj)} is not a handler. Pass a function that is under @job or @task, "
        "without calling it."
    )


def read_on_dead(given: Mapping[str, Any], owner: object) -> Mapping[str, Any]:
    """Return a handler's options with any `on_dead` checked, and turned into plain data."""
    if given.get("on_dead") is None:
        return given
    try:
        return {**given, "on_dead": on_dead.plain(as_handler(given["on_dead"])._spec)}
    except InvalidOption as error:
        raise InvalidOption(f"{owner}: on_dead: {error}") from None


def spec_of(obj: object) -> HandlerSpec:
    """The internal side of a handler or a task that can be enqueued."""
    return as_handler(obj)._checked_spec()

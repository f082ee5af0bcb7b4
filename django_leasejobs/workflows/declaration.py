"""`@step`."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ParamSpec, Protocol, TypedDict, TypeVar, Unpack, overload

from asgiref.sync import markcoroutinefunction

from django_leasejobs.core.options import Template
from django_leasejobs.core.running_job import running, running_step
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.values.durations import Duration
from django_leasejobs.values.text import shown, suggestion

from . import registry, steps
from .journal import journal_of
from .registry import StepSpec

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)


class StepOptions(TypedDict, total=False):
    """The keywords of `@step`."""

    name: str
    aliases: Sequence[str]
    key: Template | None
    atomic: bool
    max_attempts: int
    backoff: Duration | Callable[[int], Duration]
    retry_on: type[BaseException] | Collection[type[BaseException]] | None
    give_up_on: type[BaseException] | Collection[type[BaseException]]
    undo: Callable[..., object] | None


class StepFunction(Protocol[P, R_co]):
    """A function under `@step`."""

    name: str

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...


@overload
def step(func: Callable[P, R], /, **given: Unpack[StepOptions]) -> StepFunction[P, R]: ...
@overload
def step(**given: Unpack[StepOptions]) -> Callable[[Callable[P, R]], StepFunction[P, R]]: ...
def step(func: Callable[P, R] | None = None, /, **given: Any) -> Any:
    """Make a function a step. In a job, its result is recorded, and a replay returns the record.

    Outside a job, and inside another step, it is a plain call.
    """

    def declare(func: Callable[P, R]) -> Any:
        spec = _read(func, given)
        registry.register(spec)
        recorded = steps.acall if spec.is_async else steps.call

        # Not `async def`: a step takes its place among the records when it is called, not awaited.
        @functools.wraps(func)
        def call(*args: Any, **kwargs: Any) -> Any:
            if (job := running.get()) is None or running_step.get():
                return func(*args, **kwargs)
            return recorded(journal_of(job), spec, args, kwargs)

        vars(call).update(name=spec.name, _step=spec, do_not_call_in_templates=True)
        return markcoroutinefunction(call) if spec.is_async else call

    return declare if func is None else declare(func)


def _read(func: Callable[..., Any], given: Mapping[str, Any]) -> StepSpec:
    if not callable(func) or not (hasattr(func, "__qualname__") or "name" in given):
        raise InvalidOption(
            f"@step goes on a function with a name, not {shown(func)}. Its options are keywords."
        )
    known = StepOptions.__annotations__
    for option in given.keys() - known:
        raise InvalidOption(f"@step has no option {option!r}.{suggestion(option, known)}")
    spec = StepSpec(func, {name: value for name, value in given.items() if name != "undo"})
    if (undo := given.get("undo")) is None:
        return spec
    if not callable(undo):
        raise InvalidOption(f"{spec.path}: undo must be a function, not {shown(undo)}.")
    if running.get() and "<locals>" in spec.path:
        raise InvalidOption(
            f"{spec.path} has an undo, so declare it at the top of a module. Undos run without "
            "the handler, and would not find it."
        )
    inherited = {name: given[name] for name in ("atomic", *spec.retry_options) if name in given}
    spec.undo = getattr(undo, "_step", None) or StepSpec(undo, {**inherited, "name": spec.name})
    return spec

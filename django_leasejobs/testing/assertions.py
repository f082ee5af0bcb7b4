"""Assertions about what was enqueued."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import QuerySet

from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.handlers import spec_of
from django_leasejobs.core.middleware import current_scope
from django_leasejobs.models import Job

_SHOWN = 10


def assert_enqueued(handler: object, /, *args: Any, **kwargs: Any) -> Job:
    """Fail unless a job with these arguments is stored, in any state. Return the first such job.

    Positional, keyword and default arguments are alike, and `mock.ANY` matches anything.
    """
    __tracebackhide__ = True
    known = spec_of(handler)
    if job := _first_with(known, args, kwargs):
        return job
    raise AssertionError(f"{_call(known.name, args, kwargs)} was not enqueued. {_listed(known)}")


def assert_not_enqueued(handler: object, /, *args: Any, **kwargs: Any) -> None:
    """Fail if a job with these arguments is stored. Given none, fail for any of the handler's."""
    __tracebackhide__ = True
    known = spec_of(handler)
    if not (args or kwargs):
        if _jobs_of(known).exists():
            raise AssertionError(f"{known.name} was enqueued. {_listed(known)}")
    elif _first_with(known, args, kwargs):
        raise AssertionError(f"{_call(known.name, args, kwargs)} was enqueued. {_listed(known)}")


def _first_with(handler: HandlerSpec, args: Sequence[Any], kwargs: dict[str, Any]) -> Job | None:
    handler.parameters.check(args, kwargs)
    wanted, jobs = _by_name(handler, args, kwargs), _jobs_of(handler)
    return next((job for job in jobs if wanted == _by_name(handler, job.args, job.kwargs)), None)


def _jobs_of(handler: HandlerSpec) -> QuerySet[Job]:
    """Within a scope, only its own jobs. Outside any, those of every scope."""
    jobs = Job.objects.filter(name__in=[handler.name, *handler.options.aliases]).order_by("pk")
    return jobs if (scope := current_scope()) is None else jobs.filter(scope=scope)


def _by_name(handler: HandlerSpec, args: Sequence[Any], kwargs: Mapping[str, Any]) -> object:
    call = handler.parameters.name_arguments(args, kwargs)
    # Without names, it was stored by code with another signature, or a decorator changes it.
    return _as_stored(call.by_name() if call else [args, kwargs])


def _as_stored(value: object) -> object:
    if isinstance(value, dict):
        return {key: _as_stored(item) for key, item in value.items()}
    return [_as_stored(item) for item in value] if isinstance(value, list | tuple) else value


def _listed(handler: HandlerSpec) -> str:
    jobs, scope = _jobs_of(handler), current_scope()
    where = "" if scope is None else f" in the scope {scope!r}"
    if not (count := jobs.count()):
        return f"It has no jobs{where}."
    lines = [f"  {_call(job.name, job.args, job.kwargs)}: {job.state}" for job in jobs[:_SHOWN]]
    more = [f"  and {count - _SHOWN:,} more"] if count > _SHOWN else []
    return "\n".join([f"Its jobs{where} are:", *lines, *more])


def _call(name: str, args: Sequence[object], kwargs: Mapping[str, object]) -> str:
    parts = [f"{arg!r:.200}" for arg in args] + [f"{k}={v!r:.200}" for k, v in kwargs.items()]
    return f"{name}({', '.join(parts)})"

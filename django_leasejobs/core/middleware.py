"""The project's MIDDLEWARE and CONTEXT_VARS: loading them, and what they capture at enqueue."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from contextvars import Context, ContextVar, copy_context
from functools import cache
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction, unwrap
from typing import Any, NamedTuple

from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.utils.module_loading import import_string

from django_leasejobs import conf
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.values import payloads
from django_leasejobs.values.text import clean_scope, shown

from . import meta
from .running_job import running

# What was captured travels with every claim of the job.
LARGEST_CAPTURED = 16 * 1024


class Middleware(NamedTuple):
    """An entry of MIDDLEWARE. A method that it lacks is None."""

    path: str
    capture: Callable[[], object] | None
    scope: Callable[[Any], object] | None
    around: Callable[[Any, Any], AbstractContextManager[object]] | None


@cache
def installed() -> tuple[Middleware, ...]:
    """The entries of MIDDLEWARE. The first is the outermost."""
    return tuple(map(_load_class, conf.config().middleware))


@cache
def variables() -> dict[str, ContextVar[Any]]:
    return {path: _load_variable(path) for path in conf.config().context_vars}


def lacking(captured: Iterable[str]) -> list[str]:
    """Those of these dotted paths that this process's settings do not list."""
    config = conf.config()
    return sorted(set(captured).difference(config.middleware, config.context_vars))


def misfit(origin: object) -> str | None:
    """Why this process cannot restore the context in a decoded `meta`, if it cannot."""
    if paths := lacking(meta.captured_in(origin)):
        return f"It needs {', '.join(paths)} in LEASEJOBS['MIDDLEWARE'] or ['CONTEXT_VARS']."
    return None


def context_without_variables() -> Context:
    """A copy of the current context in which, as in a worker, none of CONTEXT_VARS is set."""
    context, inherited = Context(), variables().values()
    for variable, value in copy_context().items():
        if variable not in inherited:
            context.run(variable.set, value)
    return context


def context_of(captured: Mapping[str, Any]) -> Context:
    """A copy of the current context in which CONTEXT_VARS are as they were captured."""
    context = context_without_variables()
    for path, variable in variables().items():
        if path in captured:
            context.run(variable.set, captured[path])
    return context


def capture() -> meta.Meta:
    """The entries of `meta` that carry the caller's context to a job."""
    if not (installed() or variables()):
        return {}
    captured, scope = _capture(installed())
    context = copy_context()
    captured |= {path: context[each] for path, each in variables().items() if each in context}
    if not captured:
        return {}
    try:
        payloads.encode(captured, LARGEST_CAPTURED)
    except payloads.Unstorable as error:
        raise InvalidArguments(_explain(error)) from None
    return {"captured": captured} if scope is None else {"captured": captured, "scope": scope}


def current_scope() -> str | None:
    """The scope that a job would have if it were enqueued here."""
    _, scope = _capture(entry for entry in installed() if entry.scope)
    return scope


def _capture(entries: Iterable[Middleware]) -> tuple[dict[str, Any], str | None]:
    captured: dict[str, Any] = {}
    scopes = []
    for entry in entries:
        value = entry.capture() if entry.capture else None
        if value is None and entry.around is None and (parent := running.get()):
            # With no `around` to restore it, `capture` cannot find the value again in a job.
            value = meta.read(parent.claim.meta).get("captured", {}).get(entry.path)
        scope = entry.scope(value) if entry.scope else None
        if scope is not None:
            scopes.append(clean_scope(scope, f"The scope from {entry.path}"))
        if value is not None or scope is not None:
            captured[entry.path] = value
    return captured, clean_scope("/".join(scopes), "The scope") if scopes else None


def _explain(error: payloads.Unstorable) -> str:
    if not error.path or "MAX_PAYLOAD" in str(error):
        return (
            f"What middleware and context variables capture passes {LARGEST_CAPTURED:,} bytes. "
            "Capture an id, and look the rest up in around()."
        )
    return f"{error.path[0]}: {error.about('the captured value', skip=1)}"


def _import(path: str, setting: str) -> Any:
    try:
        return import_string(path)
    except ImportError as error:
        raise ImproperlyConfigured(
            f"LEASEJOBS[{setting!r}] has {path!r}, which cannot be imported: {error}"
        ) from error


def _load_variable(path: str) -> ContextVar[Any]:
    variable = _import(path, "CONTEXT_VARS")
    if not isinstance(variable, ContextVar):
        raise ImproperlyConfigured(
            f"LEASEJOBS['CONTEXT_VARS'] has {path!r}, which is {shown(variable)}, not a ContextVar."
        )
    return variable


def _load_class(path: str) -> Middleware:
    cls, where = _import(path, "MIDDLEWARE"), f"LEASEJOBS['MIDDLEWARE'] has {path!r}"
    names = ("capture", "scope", "around")
    if not isinstance(cls, type) or not any(hasattr(cls, name) for name in names):
        raise ImproperlyConfigured(
            f"{where}, which is not a class with a method capture, scope or around."
        )
    instance = cls()
    methods = [getattr(instance, name, None) for name in names]
    for name, method in zip(names, methods, strict=True):
        if method and (iscoroutinefunction(method) or isasyncgenfunction(unwrap(method))):
            raise ImproperlyConfigured(
                f"{where}, whose {name}() is async. A plain def serves async handlers too."
            )
    entry = Middleware(path, *methods)
    if isgeneratorfunction(entry.around):
        raise ImproperlyConfigured(f"{where}, whose around() needs @contextmanager above it.")
    return entry


@receiver(setting_changed)
def _clear_cache(setting: str, **kwargs: object) -> None:
    if setting == "LEASEJOBS":
        installed.cache_clear()
        variables.cache_clear()

"""Whether a handler's job would run what a plain call of the handler runs."""

import inspect
from contextlib import suppress
from types import FunctionType
from typing import Any

from . import registry
from .declaration import SCRIPT_MODULES, published
from .handler_spec import METHOD, HandlerSpec
from .signatures import closure_of

SHARED_NAME = "Give each its own name=, or make the decorator that they share use functools.wraps."
DECORATOR_ORDER = "Put @job above every decorator that wraps the function."

_drains_here = False


def allow_script_handlers() -> None:
    """Say that this process can run jobs itself, so it may enqueue those of `__main__`."""
    global _drains_here  # noqa: PLW0603
    _drains_here = True


def refusal(spec: HandlerSpec) -> str | None:
    """Why the handler must not be enqueued, with the way out. None if it may be."""
    if spec.declaration is None:
        return None
    if not registry.owns_its_name(spec):
        return (
            f"another function is declared under this name too, and a worker would run that one. "
            f"{SHARED_NAME}"
        )
    if spec.module in SCRIPT_MODULES and spec.name == spec.path and not _drains_here:
        return (
            "it is declared in a script, and no worker has that name. Declare it in an app's "
            "jobs.py or in a module of LEASEJOBS['IMPORTS'], and import it from there."
        )
    found = published(spec.module, spec.qualname)
    is_class_method = type(found) is classmethod and found.__func__ is spec.handler
    if is_class_method or (found is None and spec.receiver == "cls"):
        return f"a job cannot store the class that a class method gets. {METHOD}"
    if (wrapper := wrapper_above(spec)) and _is_method_of(getattr(wrapper, "enqueue", None), spec):
        return f"a decorator above @job would not run in the job. {DECORATOR_ORDER}"
    return None


def wrapper_above(spec: HandlerSpec) -> object:
    """The wrapper that a decorator above `@job` has put in the handler's place, if any."""
    found: Any = published(spec.module, spec.qualname)
    if type(found) in (staticmethod, classmethod):
        found = found.__func__
    if found is None or found is spec.handler or found is spec.func:
        return None
    with suppress(ValueError):  # Its wrappers form a cycle.
        if inspect.unwrap(found, stop=lambda inner: inner is spec.handler) is spec.handler:
            return found
    captured = closure_of(found) if type(found) is FunctionType else {}
    return found if any(value is spec.handler for value in captured.values()) else None


def _is_method_of(method: object, spec: HandlerSpec) -> bool:
    """Whether `method` is the handler's own, as it is when a proxy hands it out."""
    return getattr(method, "__self__", None) is spec.handler

"""Checks for handlers that are declared in a way that a worker cannot run as intended."""

from collections.abc import Iterator
from typing import Any

from django.core import checks

from django_leasejobs.core import reachability, registry
from django_leasejobs.core.handler_spec import METHOD, HandlerSpec


@checks.register("leasejobs")
def check_handlers(**kwargs: Any) -> list[checks.CheckMessage]:
    return [
        checks.Warning(f"{handler.name} {text}", hint=hint, id=f"leasejobs.{code}")
        for handler in registry.handlers()
        for code, text, hint in _handler_problems(handler)
    ]


def _handler_problems(handler: HandlerSpec) -> Iterator[tuple[str, str, str]]:
    if (declared := handler.declaration) is None or not declared.is_imported:
        return
    if declared.has_rival:
        text = "is the name of several functions, and only one of them can be enqueued."
        yield "W011", text, reachability.SHARED_NAME
    elif handler.name == handler.path and "<" in handler.qualname:
        text = f"is declared in {declared.module}, under a name that other functions can get too."
        hint = "Give it a name=, or use functools.wraps, and list its present name in aliases."
        yield "W010", text, hint
    if reachability.wrapper_above(handler) is not None:
        text = "has a decorator above @job, which runs in a plain call but not in a job."
        yield "W012", text, reachability.DECORATOR_ORDER
    if handler.receiver:
        yield "W013", f"is a method, but a job cannot store its {handler.receiver}.", METHOD

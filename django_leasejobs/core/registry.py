"""The handlers that this process knows. A stored name can only ever run one of these."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.utils.module_loading import import_string

from django_leasejobs.exceptions import InvalidOption

if TYPE_CHECKING:
    from .handlers import Handler

_handlers: dict[str, "Handler[..., Any]"] = {}

_Finder = Callable[[str], "Handler[..., Any] | None"]


class _Finders:
    """The tasks backend adds its finder as it is imported, which nothing else may have done."""

    def __init__(self) -> None:
        self._added: list[_Finder] = []

    def append(self, finder: _Finder) -> None:
        self._added.append(finder)

    def __iter__(self) -> Iterator[_Finder]:
        if settings.configured:
            _import_task_backends()
        return iter(self._added)

    def __bool__(self) -> bool:
        return any(self)


#: Asked in turn for a name that is not registered. Each returns a handler, or None.
finders = _Finders()


def register(handler: "Handler[..., Any]") -> None:
    names = (handler.name, *handler.options.aliases)
    for name in names:
        # The same function may be declared again, when its module is reloaded.
        if (known := _handlers.get(name)) and known.path != handler.path:
            raise InvalidOption(
                f"{handler.path}: the name {name!r} already belongs to {known.path}."
            )
    _handlers.update(dict.fromkeys(names, handler))


def find(name: str) -> "Handler[..., Any] | None":
    """The handler with this name or alias."""
    return _handlers.get(name) or next(filter(None, (finder(name) for finder in finders)), None)


def find_quietly(name: str) -> "Handler[..., Any] | None":
    """For pages and probes: a finder imports the project's code, which may be broken."""
    with suppress(Exception):
        return find(name)
    return None


@cache
def _import_task_backends() -> None:
    for params in getattr(settings, "TASKS", {}).values():
        with suppress(Exception):  # Django reports a broken backend where it is used.
            import_string(params["BACKEND"])


def adapt(obj: object) -> "Handler[..., Any]":
    """`obj` if it is a handler, or the handler that runs it if it is a django.tasks task."""
    from .handlers import Bound, Handler

    if isinstance(obj, Handler):
        return obj
    if isinstance(obj, Bound):
        raise InvalidOption(
            f"A bound job is not a handler. Pass {obj.handler.name} itself, "
            "and its arguments beside it."
        )
    if hasattr(obj, "get_backend") and not isinstance(obj, type):
        from django_leasejobs.backend.source import Task, handler_of

        if isinstance(obj, Task):
            return handler_of(obj)
    raise InvalidOption(
        f"{obj!r:.100} is not a handler. Pass a function that is under @job or @task, "
        "without calling it."
    )


def names() -> list[str]:
    """Every name that resolves, with aliases."""
    return sorted(_handlers)


def handlers() -> list["Handler[..., Any]"]:
    return [handler for name, handler in sorted(_handlers.items()) if name == handler.name]

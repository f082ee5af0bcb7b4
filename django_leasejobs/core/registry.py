"""The handlers that this process knows. A stored name can only ever run one of these."""

from contextlib import suppress
from typing import Protocol

from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.values.text import suggestion

from .handler_spec import HandlerSpec
from .options import UNKNOWN_HANDLER, Options


class HandlerSource(Protocol):
    """Handlers that are not declared with `@job`, such as django.tasks tasks."""

    def in_use(self) -> bool:
        """Whether the project has set this source up."""

    def find(self, name: str) -> HandlerSpec | None:
        """The handler that is stored under this name. This may import the project's code."""

    def adapt(self, obj: object) -> HandlerSpec | None:
        """The handler that runs `obj`, if `obj` belongs to this source."""


_handlers: dict[str, HandlerSpec] = {}
sources: list[HandlerSource] = []


def register(handler: HandlerSpec) -> None:
    names = (handler.name, *handler.options.aliases)
    for name in names:
        # The same function may be declared again, when its module is reloaded.
        if (known := _handlers.get(name)) and known.path != handler.path:
            raise InvalidOption(
                f"{handler.path}: the name {name!r} already belongs to {known.path}."
            )
    _handlers.update(dict.fromkeys(names, handler))


def find(name: str) -> HandlerSpec | None:
    """The handler with this name or alias."""
    return _handlers.get(name) or find_in_sources(name)


def find_in_sources(name: str) -> HandlerSpec | None:
    return next(filter(None, (source.find(name) for source in sources)), None)


def find_quietly(name: str) -> HandlerSpec | None:
    """`find` for pages and probes, which must work even if the project's code is broken."""
    with suppress(Exception):
        return find(name)
    return None


def options_of(name: str) -> Options:
    return handler.options if (handler := find(name)) else UNKNOWN_HANDLER


def require(name: str) -> HandlerSpec:
    """The handler with this name or alias. Raise InvalidOption if there is none."""
    if (handler := find(name)) is None:
        raise InvalidOption(f"No handler is named {name!r:.300}.{suggestion(name, names())}")
    return handler


def names() -> list[str]:
    """Every name and alias that is declared with `@job`."""
    return sorted(_handlers)


def handlers() -> list[HandlerSpec]:
    return [handler for name, handler in sorted(_handlers.items()) if name == handler.name]

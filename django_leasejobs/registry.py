"""The handlers that this process knows. A stored name can only ever run one of these."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .exceptions import InvalidOption

if TYPE_CHECKING:
    from .handlers import Handler

_handlers: dict[str, "Handler[..., Any]"] = {}

#: Asked in turn for a name that is not registered. Each returns a handler, or None.
finders: list[Callable[[str], "Handler[..., Any] | None"]] = []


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


def names() -> list[str]:
    """Every name that resolves, with aliases."""
    return sorted(_handlers)


def handlers() -> list["Handler[..., Any]"]:
    return [handler for name, handler in sorted(_handlers.items()) if name == handler.name]

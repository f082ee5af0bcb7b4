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

    def names(self) -> list[str]:
        """The names of its handlers, if it can list them. This may import the project's code."""

    def adapt(self, obj: object) -> HandlerSpec | None:
        """The handler that runs `obj`, if `obj` belongs to this source."""


_handlers: dict[str, HandlerSpec] = {}
sources: list[HandlerSource] = []


def register(handler: HandlerSpec) -> None:
    """Give the handler its name and aliases.

    Functions can share a dotted path: lambdas, a factory's closures, or wrappers made without
    `functools.wraps`. Only one of them holds the name, and `owns_its_name` tells which.
    """
    names = (handler.name, *handler.options.aliases)
    for name in names:
        if (known := _handlers.get(name)) and known.path != handler.path:
            raise InvalidOption(
                f"{handler.path}: the name {name!r} already belongs to {known.path}."
            )
    for name in names:
        if (known := _handlers.get(name)) is None or _takes_over(handler, known):
            _handlers[name] = handler


def _takes_over(handler: HandlerSpec, known: HandlerSpec) -> bool:
    new, old = handler.declaration, known.declaration
    if new is None or old is None or new.is_reload_of(old):
        return True
    if new.runs_like(old):
        new.number, new.has_rival, new.at_startup = old.number, old.has_rival, old.at_startup
        return True
    new.number = old.number + 1 if new.code is old.code else 0
    new.has_rival = old.has_rival = True
    # What is imported after start-up differs between processes, so it must not change a name.
    return new.at_startup or not old.at_startup


def owns_its_name(handler: HandlerSpec) -> bool:
    """Whether a job that is stored under the handler's name would run the handler's function."""
    ours, holder = handler.declaration, _handlers.get(handler.name, handler).declaration
    return ours is holder or ours is None or holder is None or ours.runs_like(holder)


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


def names_of(name: str) -> list[str]:
    """Every name that jobs of this name's handler may be stored under."""
    handler = find_quietly(name)
    return [name, handler.name, *handler.options.aliases] if handler else [name]


def require(name: str) -> HandlerSpec:
    """The handler with this name or alias. Raise InvalidOption if there is none."""
    if (handler := find(name)) is None:
        hint = suggestion(name, [*names(), *other_names()])
        raise InvalidOption(f"No handler is named {name!r:.300}.{hint}")
    return handler


def names() -> list[str]:
    """Every name and alias that is declared with `@job`."""
    return sorted(_handlers)


def other_names() -> list[str]:
    """The names that sources list, for people to choose from. Broken code gives fewer."""
    found = []
    for source in sources:
        with suppress(Exception):
            found += source.names()
    return sorted(found)


def handlers() -> list[HandlerSpec]:
    return [handler for name, handler in sorted(_handlers.items()) if name == handler.name]


def modules() -> list[str]:
    """The modules to import so that another process has these handlers."""
    declarations = filter(None, (handler.declaration for handler in handlers()))
    # Under a decorator without `wraps`, a handler's own module is the decorator's.
    declaring = {declared.module for declared in declarations if declared.is_imported}
    return sorted(declaring | {handler.module for handler in handlers()})

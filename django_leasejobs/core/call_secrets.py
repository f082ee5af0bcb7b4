"""The secrets among a call's arguments. Positional arguments take their parameters' names."""

import inspect

from django_leasejobs.values.masking import Secrets

from . import meta, registry
from .signatures import POSITIONAL


def named_arguments(handler: str, args: object, kwargs: object) -> list[tuple[str | None, object]]:
    """Each stored argument with its name. The name is None if it cannot be known."""
    if not (isinstance(args, list) and isinstance(kwargs, dict)):
        return [(None, [args, kwargs])]
    names = _positional_names(handler, len(args)) if args else []
    return [*zip(names, args, strict=True), *kwargs.items()]


def call_secrets(handler: str, args: object, kwargs: object) -> Secrets:
    """An argument whose name cannot be known may be a secret, so it counts as one."""
    named = named_arguments(handler, args, kwargs)
    return Secrets(
        [[{name: value} for name, value in named if name is not None]],
        [value for name, value in named if name is None],
    )


def _positional_names(handler_name: str, count: int) -> list[str | None]:
    """The names of the handler's first `count` parameters, with None for an unknown name."""
    handler = registry.find_quietly(handler_name)
    if handler is None or not handler.parameters.accepted.positions_known:
        return [None] * count
    names: list[str | None] = []
    for parameter in handler.parameters.signature.parameters.values():
        if parameter.kind is inspect.Parameter.VAR_POSITIONAL:
            names += [f"{parameter.name}[{n}]" for n in range(count - len(names))]
        elif parameter.kind in POSITIONAL:
            names.append(parameter.name)
    # Too few names mean that the signature has changed, so any of the names may be wrong.
    return names[:count] if len(names) >= count else [None] * count


def named_context(origin: object) -> list[tuple[str, object]]:
    """What a decoded `meta` has captured, under the names of its variables and classes."""
    return [(path.rpartition(".")[2], value) for path, value in meta.captured_in(origin).items()]


def context_secrets(origin: object) -> Secrets:
    return Secrets([[{name: value} for name, value in named_context(origin)]])

"""A call that a person has typed, on the command line or in the admin."""

from collections.abc import Callable, Collection, Mapping, Sequence
from inspect import Parameter
from typing import Any

from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.values.payloads import JSON_SCALARS
from django_leasejobs.values.text import shown
from django_leasejobs.values.typed_names import names_ending_in
from django_leasejobs.values.typed_text import read_value, read_word

from . import registry
from .handler_spec import HandlerSpec
from .signatures import POSITIONAL

Call = tuple[list[Any], dict[str, Any]]
_Read = Callable[[Any, object], object]


def find_handler(typed: str) -> HandlerSpec:
    """The handler that a person means, or InvalidOption. A unique name needs no module."""
    name = typed.strip()
    if handler := registry.find(name):
        return handler
    names = [*registry.names(), *registry.other_names()]
    meant = {registry.require(known).name for known in names_ending_in(name, names)}
    return registry.require(only_handler(name, meant))


def only_handler(typed: str, meant: Collection[str]) -> str:
    """The one name in `meant`, or `typed` if there is none. Raise InvalidOption for several."""
    if len(meant) > 1:
        choices = " or ".join(map(repr, sorted(meant)[:5]))
        raise InvalidOption(f"Several handlers are named {typed!r}. Did you mean {choices}?")
    return next(iter(meant), typed)


def from_json(handler: HandlerSpec, args: Sequence[object], kwargs: Mapping[str, object]) -> Call:
    """Give values the types that JSON lacks, as the handler's annotations ask."""
    return _read_call(handler, args, kwargs, read_value)


def from_words(handler: HandlerSpec, words: Sequence[str], kwargs: Mapping[str, object]) -> Call:
    """A word such as `account=4` is a keyword argument. `kwargs` are from JSON."""
    positional, named = [], dict[str, str]()
    for word in words:
        name, equals, value = word.partition("=")
        if not (equals and name.isidentifier()):
            positional.append(word)
        elif name in named or name in kwargs:
            raise InvalidArguments(f"{handler.name}: argument {shown(name)} is given twice.")
        else:
            named[name] = value
    args, typed = _read_call(handler, positional, named, read_word)
    _, given_as_json = from_json(handler, (), kwargs)
    return args, typed | given_as_json


def _read_call(
    handler: HandlerSpec, args: Sequence[object], kwargs: Mapping[str, object], read: _Read
) -> Call:
    parameters = handler.parameters.signature.parameters.values()
    in_order = [p for p in parameters if p.kind in POSITIONAL]
    in_order += [p for p in parameters if p.kind is Parameter.VAR_POSITIONAL] * len(args)
    if not handler.parameters.accepted.positions_known:
        in_order = []
    by_position = dict(enumerate(in_order, 1))
    by_name = {p.name: p for p in parameters if p.name in handler.parameters.named}
    others = next((p for p in parameters if p.kind is Parameter.VAR_KEYWORD), None)

    def read_one(value: object, label: object, parameter: Parameter | None) -> object:
        try:
            typed = read(value, parameter.annotation if parameter else Parameter.empty)
        except ValueError as error:
            label = parameter.name if parameter and parameter.name in by_name else label
            raise InvalidArguments(f"{handler.name}: argument {shown(label)} {error}") from None
        is_json = type(typed) in JSON_SCALARS or isinstance(typed, list | dict)
        return value if handler.json_only and not is_json else typed

    return (
        [read_one(value, n, by_position.get(n)) for n, value in enumerate(args, 1)],
        {name: read_one(value, name, by_name.get(name, others)) for name, value in kwargs.items()},
    )

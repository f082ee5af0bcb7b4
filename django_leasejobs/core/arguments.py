"""Checking a call against a handler's signature, and turning it into what is stored."""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from django_leasejobs import conf
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.values import payloads
from django_leasejobs.values.text import shown, suggestion

from .signatures import ANY_CALL, VARIADIC, Accepted, exactly


class NamedCall(NamedTuple):
    """A call's arguments under their parameters' names, with the defaults."""

    bound: inspect.BoundArguments
    # Keywords that the signature lacks, which are for a decorator.
    extra: dict[str, Any]

    def by_name(self) -> dict[str, Any]:
        named, parameters = dict(self.extra), self.bound.signature.parameters
        for name, value in self.bound.arguments.items():
            if parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                named = value | named
            else:
                named[name] = value
        return named


class Parameters:
    """The parameters of the handler called `name`. `advice` ends the error for a misfit."""

    def __init__(self, name: str, accepted: Accepted, advice: str = "") -> None:
        self.name, self.accepted, self._advice = name, accepted, advice
        self.signature = signature = accepted.signature
        self.named = [p.name for p in signature.parameters.values() if p.kind not in VARIADIC]
        self.takes_any = not accepted.exact or self.has(inspect.Parameter.VAR_KEYWORD)
        # Binding is slow, and its result depends only on the shape of the call.
        self._accepted_shapes: set[tuple[object, ...]] = set()

    def has(self, *kinds: object) -> bool:
        return any(parameter.kind in kinds for parameter in self.signature.parameters.values())

    def check(self, args: Sequence[object], kwargs: Mapping[str, object]) -> None:
        """Raise InvalidArguments if the handler cannot be called with these."""
        shape = (len(args), *kwargs)
        if shape in self._accepted_shapes:
            return
        for keyword in () if self.takes_any else kwargs:
            if keyword not in self.named:
                raise InvalidArguments(
                    f"{self.name}: takes no argument {shown(keyword)}."
                    + suggestion(keyword, self.named)
                )
        for signature in [self.signature] * self.accepted.exact + [self.accepted.outer]:
            try:
                signature.bind(*args, **kwargs)
            except TypeError as error:
                raise InvalidArguments(
                    f"{self.name}: {error!s:.200}. It takes ({', '.join(signature.parameters)})."
                    + self._advice
                ) from None
        if len(self._accepted_shapes) < 100 and sum(map(len, kwargs)) < 1000:
            self._accepted_shapes.add(shape)

    def name_arguments(
        self, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> NamedCall | None:
        """Match a call's arguments to their names. Return None if that would be a guess."""
        with suppress(TypeError):
            bound = self.signature.bind(*args, **kwargs)
            bound.apply_defaults()
            return NamedCall(bound, {})
        if self.accepted.exact or (args and not self.accepted.positions_known):
            return None
        extra = {name: value for name, value in kwargs.items() if name not in self.named}
        try:
            bound = self.signature.bind_partial(
                *args, **{name: value for name, value in kwargs.items() if name not in extra}
            )
        except TypeError:
            return None
        if not (extra and self.accepted.renames):  # Or a default may not be what the job gets.
            bound.apply_defaults()
        return NamedCall(bound, extra)

    def misfit(self, args: object, kwargs: object) -> str | None:
        """Why stored arguments cannot be passed to the handler, if they cannot."""
        if type(args) is not list or type(kwargs) is not dict:
            return f"{self.name}: the stored arguments cannot be read."
        try:
            self.check(args, kwargs)
        except InvalidArguments as error:
            return str(error)
        return None

    def encode(self, args: Sequence[object], kwargs: dict[str, object]) -> tuple[str, str]:
        """Check a call and return its args and kwargs as they are stored."""
        self.check(args, kwargs)
        limit = conf.config().max_payload
        try:
            args_text = payloads.encode(args, limit) if args else "[]"
            kwargs_text = payloads.encode(kwargs, limit) if kwargs else "{}"
            if args and kwargs and len((args_text + kwargs_text).encode()) > limit:
                raise payloads.too_large(limit)
        except payloads.Unstorable as error:
            raise InvalidArguments(f"{self.name}: {self._explain(error)}") from None
        return args_text, kwargs_text

    def _explain(self, error: payloads.Unstorable) -> str:
        if not error.path:
            return error.about("the call")
        argument = error.path[0]
        if isinstance(argument, int):
            parameters = list(self.signature.parameters.values())
            named = [p.name for p in parameters if p.kind < inspect.Parameter.VAR_POSITIONAL]
            argument = named[argument] if argument < len(named) else argument + 1
        return error.about(f"argument {shown(argument)}", skip=1)


def unchecked(name: str) -> Parameters:
    """Parameters for a handler that this process does not know, which take any storable call."""
    return Parameters(name, exactly(ANY_CALL))

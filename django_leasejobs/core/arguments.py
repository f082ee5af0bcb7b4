"""Checking a call against a handler's signature, and turning it into what is stored."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from django_leasejobs import conf
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.values import payloads
from django_leasejobs.values.text import clean_key, suggestion

from .options import Template

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)

#: Makes a key from a call's args and kwargs. None means that the call has no key.
KeyFunction = Callable[[Sequence[object], Mapping[str, object]], str | None]


class Parameters:
    """The parameters of the handler called `name`."""

    def __init__(self, name: str, signature: inspect.Signature) -> None:
        self.name = name
        self.signature = signature
        self.named = [p.name for p in signature.parameters.values() if p.kind not in _VARIADIC]
        self.takes_any = _has(signature, inspect.Parameter.VAR_KEYWORD)
        # Binding is slow, and its result depends only on the shape of the call.
        self._accepted_shapes: set[tuple[object, ...]] = set()

    def check(self, args: Sequence[object], kwargs: Mapping[str, object]) -> None:
        """Raise InvalidArguments unless the handler can be called with these."""
        shape = (len(args), *kwargs)
        if shape in self._accepted_shapes:
            return
        for keyword in () if self.takes_any else kwargs:
            if keyword not in self.named:
                raise InvalidArguments(
                    f"{self.name}: takes no argument {keyword!r:.60}."
                    + suggestion(keyword, self.named)
                )
        try:
            self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise InvalidArguments(
                f"{self.name}: {error!s:.200}. It takes ({', '.join(self.signature.parameters)})."
            ) from None
        if len(self._accepted_shapes) < 100:
            self._accepted_shapes.add(shape)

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
            parameters = list(self.signature.parameters.values())[: argument + 1]
            variadic = any(parameter.kind in _VARIADIC for parameter in parameters)
            argument = argument + 1 if variadic else parameters[-1].name
        return error.about(f"argument {argument!r:.60}", skip=1)

    def key_function(self, template: Template | None, what: str) -> KeyFunction | None:
        """Turn a `key` or `limit_by` option into a function of a call."""
        if template is None:
            return None
        evaluate = self._evaluator(template, what)

        def render(args: Sequence[object], kwargs: Mapping[str, object]) -> str | None:
            bound = self.signature.bind(*args, **kwargs)
            bound.apply_defaults()
            value = evaluate(bound)
            return None if value is None else clean_key(value, f"{self.name}: {what}")

        return render

    def _evaluator(
        self, template: Template, what: str
    ) -> Callable[[inspect.BoundArguments], object]:
        if isinstance(template, str):
            return lambda bound: self._format(template, what, _by_name(bound))
        try:
            key_parameters = Parameters(what, inspect.signature(template))
        except ValueError:  # A built-in, such as str.
            return lambda bound: template(*bound.args, **bound.kwargs)
        by_position = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.POSITIONAL_ONLY)
        known = self.takes_any or set(key_parameters.named) <= set(self.named)
        if _has(key_parameters.signature, *by_position) or not known:
            self._check_callable(key_parameters.signature, what)
            return lambda bound: template(*bound.args, **bound.kwargs)
        if key_parameters.takes_any:
            return lambda bound: template(**_by_name(bound))
        wanted = key_parameters.named
        return lambda bound: template(**{k: v for k, v in _by_name(bound).items() if k in wanted})

    def _check_callable(self, signature: inspect.Signature, what: str) -> None:
        if not _has(self.signature, *_VARIADIC):
            call = self.signature.bind_partial()
            call.arguments.update(dict.fromkeys(self.named))
            try:
                signature.bind(*call.args, **call.kwargs)
            except TypeError:
                raise InvalidOption(
                    f"{what} must take the handler's arguments ({', '.join(self.named)})."
                ) from None

    def _format(self, template: str, what: str, arguments: dict[str, Any]) -> str:
        try:
            return template.format_map(arguments)
        except (LookupError, AttributeError, TypeError, ValueError) as error:
            raise InvalidOption(
                f"{self.name}: {what} {template!r} does not fit these arguments: {error!r:.200}."
            ) from error


def _has(signature: inspect.Signature, *kinds: object) -> bool:
    return any(parameter.kind in kinds for parameter in signature.parameters.values())


def _by_name(bound: inspect.BoundArguments) -> dict[str, Any]:
    parameters = bound.signature.parameters
    return bound.kwargs | {
        name: value
        for name, value in bound.arguments.items()
        if parameters[name].kind is not inspect.Parameter.VAR_KEYWORD
    }


def unchecked(name: str) -> Parameters:
    """Parameters for a handler that this process does not know, which take any storable call."""
    return Parameters(name, inspect.signature(lambda *args, **kwargs: None))

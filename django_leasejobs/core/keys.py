"""Making a `key`, or the value of a `limit_by`, `ordered_by` or `fair_by`, from a stored call."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from inspect import Parameter
from typing import Any

from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.values import payloads
from django_leasejobs.values.key_format import KeyFormat, TooLong
from django_leasejobs.values.text import clean_key, key_too_long, suggestion

from . import meta, middleware
from .arguments import NamedCall, Parameters
from .options import Template
from .signatures import exactly, signature_of

#: Makes a key from a call's args and kwargs. None means that the call has no key.
KeyFunction = Callable[[Sequence[object], Mapping[str, object]], str | None]
_Evaluator = Callable[[NamedCall], object]


def key_function(
    template: Template | None, what: str, parameters: Parameters, declared: Parameters
) -> KeyFunction | None:
    """Turn `key`, or an option that is written like it, into a function of a call.

    It sees the `parameters` that a caller passes. If a decorator has renamed those, it may use the
    names in the `declared` signature instead.
    """
    if template is None:
        return None
    wanted = _names_in(template, what)
    if wanted and not wanted <= set(parameters.named) and wanted <= set(declared.named):
        parameters = declared
    evaluate = _evaluator(template, what, parameters)
    needed = wanted if isinstance(template, str) else None
    label = f"{parameters.name}: {what}"

    def render(args: Sequence[object], kwargs: Mapping[str, object]) -> str | None:
        if (call := parameters.name_arguments(args, kwargs)) is None:
            raise InvalidOption(
                f"{label} cannot tell which argument is which, since a decorator changes them. "
                "Pass them by keyword, or use using(key=)."
            )
        changed = _make_stored(call, needed)
        try:
            value = evaluate(call)
        except Exception:
            # A key such as "{plan.value}" needs the caller's own objects. Only a key gets
            # them, since a worker makes a limit's value again from what is stored.
            given = changed and what == "key" and parameters.name_arguments(args, kwargs)
            if not given:
                raise
            value = evaluate(given)
        return None if value is None else clean_key(value, label)

    return render


def in_context(function: KeyFunction, origin: meta.Meta, label: str) -> KeyFunction:
    """Make `function` see the context variables in a job's `meta`, and refuse another scope.

    Middleware's `around` needs a running job, so a scope that depends on it cannot be entered.
    """

    def render(args: Sequence[object], kwargs: Mapping[str, object]) -> str | None:
        context, scope = middleware.context_of(meta.captured_in(origin)), origin.get("scope")
        if scope is not None and context.run(middleware.current_scope) != scope:
            raise InvalidOption(
                f"{label} is a function, which would be called outside the job's scope {scope!r}. "
                "Use a format string, or keep the scope in one of CONTEXT_VARS."
            )
        return context.run(function, args, kwargs)

    return render


def _make_stored(call: NamedCall, needed: Collection[str] | None) -> bool:
    """Put each value, defaults too, into its stored form. Return whether any may have changed."""
    changed, parameters = False, call.bound.signature.parameters
    for arguments in call.bound.arguments, call.extra:
        for name, value in arguments.items():
            kind = parameters[name].kind if name in parameters else None
            is_needed = needed is None or name in needed or kind is Parameter.VAR_KEYWORD
            if is_needed and type(value) not in payloads.JSON_SCALARS:
                with suppress(payloads.Unstorable):  # A default may be anything.
                    stored = payloads.decode(payloads.encode(value))
                    arguments[name] = tuple(stored) if kind is Parameter.VAR_POSITIONAL else stored
                    changed = True
    return changed


def _names_in(template: Template, what: str) -> set[str]:
    if isinstance(template, str):
        return set(KeyFormat(template, what).names)
    own = _parameters_of(template, what)
    return set(own.named if own else ())


def _parameters_of(function: Callable[..., object], what: str) -> Parameters | None:
    try:
        return Parameters(what, exactly(signature_of(function)))
    except ValueError:  # A built-in, such as str.
        return None


def _evaluator(template: Template, what: str, parameters: Parameters) -> _Evaluator:
    if isinstance(template, str):
        return _formatter(template, what, parameters)

    def by_position(call: NamedCall) -> object:
        return template(*call.bound.args, **call.bound.kwargs, **call.extra)

    if (own := _parameters_of(template, what)) is None:
        return by_position

    def by_name(call: NamedCall) -> object:
        named = call.by_name()
        return template(**{k: v for k, v in named.items() if own.takes_any or k in own.named})

    def by_either(call: NamedCall) -> object:
        named = call.by_name()
        if not own.misfit([], {k: v for k, v in named.items() if k in own.named}):
            return by_name(call)
        if own.misfit(list(call.bound.args), call.bound.kwargs | call.extra):
            raise InvalidOption(
                f"{parameters.name}: {what} takes ({', '.join(own.named)}), "
                f"but the call has only ({', '.join(named)})."
            )
        return by_position(call)

    if not own.has(Parameter.VAR_POSITIONAL, Parameter.POSITIONAL_ONLY):
        if not parameters.accepted.exact:
            return by_either
        if parameters.takes_any or set(own.named) <= set(parameters.named):
            return by_name
    _check_takes_the_call(own, parameters, what)
    return by_position


def _check_takes_the_call(own: Parameters, parameters: Parameters, what: str) -> None:
    if parameters.takes_any or parameters.has(Parameter.VAR_POSITIONAL):
        return
    call = parameters.signature.bind_partial()
    call.arguments.update(dict.fromkeys(parameters.named))
    if own.misfit(list(call.args), call.kwargs):
        raise InvalidOption(
            f"{what} must take the handler's arguments ({', '.join(parameters.named)})."
        )


def _formatter(template: str, what: str, parameters: Parameters) -> _Evaluator:
    key_format = KeyFormat(template, what)
    for name in () if parameters.takes_any else key_format.names:
        if name not in parameters.named:
            raise InvalidOption(
                f"{what} {template!r} names {name!r}, which is not an argument."
                + suggestion(name, parameters.named)
            )

    def evaluate(call: NamedCall) -> str:
        named: dict[str, Any] = call.by_name()
        try:
            return key_format.render(named)
        except TooLong:
            raise key_too_long(f"{parameters.name}: {what}") from None
        except (LookupError, AttributeError, TypeError, ValueError, ArithmeticError) as error:
            missing = [name for name in key_format.names if name not in named]
            raise InvalidOption(
                f"{parameters.name}: {what} {template!r} does not fit these arguments: "
                f"{error!r:.200}." + (f" Pass {missing[0]} by keyword." if missing else "")
            ) from error

    return evaluate

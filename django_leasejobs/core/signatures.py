"""Which calls a function takes, through any decorators on it."""

import inspect
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from inspect import Parameter, Signature
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from . import forwarding
from .forwarding import UNCHANGED, UNKNOWN, Forwarding

VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
ANY_CALL = inspect.signature(lambda *args, **kwargs: None)
# Their wrappers pass a call on as it is, in ways that `forwarding` cannot follow.
_PASS_THROUGH_PACKAGES = {"asgiref", "backoff", "functools", "tenacity"}


class Accepted(NamedTuple):
    """What is known about the calls that a function takes."""

    # The signature that gives a call's arguments their names.
    signature: Signature
    # The signature of the outermost wrapper, which every call must fit.
    outer: Signature
    # Whether every call must fit `signature` too.
    exact: bool = True
    # Whether `signature` has the right names for positional arguments.
    positions_known: bool = True
    # Whether a wrapper may turn one keyword into another.
    renames: bool = False


def signature_of(func: Callable[..., Any], *, follow_wrapped: bool = True) -> Signature:
    """`inspect.signature`, even if an annotation names what only a type checker imports."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(
            func, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF
        )
    return inspect.signature(func, follow_wrapped=follow_wrapped)


def exactly(signature: Signature) -> Accepted:
    return Accepted(signature, signature)


def accepted_by(func: Any) -> Accepted:
    """Work out the calls that `func` takes, from the innermost function outwards."""
    if type(func) is MethodType:
        return _with_given(accepted_by(func.__func__), [func.__self__], {})
    if isinstance(func, partial):
        return _with_given(accepted_by(func.func), func.args, func.keywords)
    wrapped = getattr(func, "__wrapped__", None)
    stated = getattr(func, "__signature__", None)
    if not callable(wrapped) or stated is not getattr(wrapped, "__signature__", None):
        return exactly(signature_of(func))
    inner = accepted_by(wrapped)
    if _passes_through(func, inner.signature):
        return inner
    own, passing = _read_wrapper(func, wrapped)
    if not any(parameter.kind in VARIADIC for parameter in own.parameters.values()):
        return exactly(own)
    with suppress(ValueError):  # The wrapper's call does not fit the function inside.
        if passing.leading is not None:
            return Accepted(
                _joined(own, _remaining(inner.signature, passing.leading, passing.keywords)),
                outer=own,
                exact=inner.exact and passing.exact,
                positions_known=inner.positions_known,
                renames=inner.renames or passing.renames,
            )
    has_names = any(parameter.kind in POSITIONAL for parameter in own.parameters.values())
    signature = own if has_names else inner.signature
    return Accepted(signature, own, exact=False, positions_known=False, renames=True)


def _passes_through(wrapper: object, inner: Signature) -> bool:
    if type(wrapper) is FunctionType:
        module = wrapper.__globals__.get("__name__")
    else:
        module = type(wrapper).__module__
    package = str(module).partition(".")[0]
    if package == "pydantic":  # A Field can give an argument an alias or a default.
        return "Field" not in str(inner)
    return package in _PASS_THROUGH_PACKAGES or type(wrapper) is staticmethod


def _read_wrapper(wrapper: Any, wrapped: object) -> tuple[Signature, Forwarding]:
    """A wrapper's own signature, and how it calls `wrapped`."""
    if type(wrapper) is FunctionType:
        code, own = wrapper.__code__, signature_of(_bare(wrapper))
        variables = closure_of(wrapper)
    elif type(hook := getattr(wrapper, "_self_wrapper", None)) is FunctionType:
        # wrapt calls the project's function with (wrapped, instance, args, kwargs).
        if hook.__code__.co_argcount != 4:
            return ANY_CALL, UNKNOWN
        name, _, args, kwargs = hook.__code__.co_varnames[:4]
        return ANY_CALL, forwarding.read(hook.__code__, frozenset([name]), args, kwargs)
    elif type(call := inspect.getattr_static(type(wrapper), "__call__", None)) is FunctionType:
        code, own = call.__code__, signature_of(MethodType(_bare(call), wrapper))
        attributes = getattr(wrapper, "__dict__", {})
        variables = {f"self.{name}": value for name, value in attributes.items()}
    else:
        return ANY_CALL, UNKNOWN
    inner = frozenset(name for name, value in variables.items() if value is wrapped)
    by_kind = {parameter.kind: name for name, parameter in own.parameters.items()}
    variadic = [by_kind.get(kind) for kind in VARIADIC]
    return own, forwarding.read(code, inner, *variadic) if any(variadic) else UNCHANGED


def closure_of(func: FunctionType) -> dict[str, object]:
    """The variables that a function has captured, by name."""
    variables = {}
    for name, cell in zip(func.__code__.co_freevars, func.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            variables[name] = cell.cell_contents
    return variables


def _bare(func: FunctionType) -> FunctionType:
    """A copy without the annotations and attributes that `wraps` took from another function."""
    bare = FunctionType(func.__code__, {}, None, func.__defaults__, func.__closure__)
    bare.__kwdefaults__ = func.__kwdefaults__
    return bare


def _with_given(inner: Accepted, args: Iterable[object], kwargs: dict[str, Any]) -> Accepted:
    """What is left to pass to a bound method or a partial."""
    return inner._replace(
        signature=_partly_applied(inner.signature, args, kwargs),
        outer=_partly_applied(inner.outer, args, kwargs),
    )


def _partly_applied(
    signature: Signature, args: Iterable[object], kwargs: dict[str, Any]
) -> Signature:
    def stand_in() -> None: ...

    vars(stand_in)["__signature__"] = signature
    return signature_of(partial(stand_in, *args, **kwargs))


def _remaining(signature: Signature, leading: int, keywords: frozenset[str]) -> Signature:
    rest = _partly_applied(signature, [None] * leading, dict.fromkeys(keywords))
    return rest.replace(parameters=[p for p in rest.parameters.values() if p.name not in keywords])


def _joined(own: Signature, rest: Signature) -> Signature:
    """A wrapper's signature, with `rest` in place of its `*args` and `**kwargs`."""
    parameters = [p for p in own.parameters.values() if p.kind not in VARIADIC]
    has_args = any(p.kind is Parameter.VAR_POSITIONAL for p in own.parameters.values())
    for parameter in rest.parameters.values():
        if has_args or parameter.kind > Parameter.VAR_POSITIONAL:
            parameters.append(parameter)
        elif parameter.kind is Parameter.POSITIONAL_OR_KEYWORD:
            parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))
    return rest.replace(parameters=sorted(parameters, key=lambda parameter: parameter.kind))

"""Make a handler look like its function to `inspect`, to `mock` and to other decorators."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, Self

from asgiref.sync import iscoroutinefunction, markcoroutinefunction

from django_leasejobs.exceptions import InvalidOption

from .reachability import DECORATOR_ORDER

_ENQUEUING_METHODS = ("enqueue", "aenqueue", "enqueue_many", "bind", "using")
# `inspect` takes an object that has these for a function. Other special names stay our own.
_FUNCTION_ATTRIBUTES = {"__annotations__", "__closure__", "__code__", "__defaults__"}
_FUNCTION_ATTRIBUTES |= {"__globals__", "__kwdefaults__"}


class _Refusal:
    """Stands in for a method that would enqueue other code than a plain call runs."""

    def __init__(self, message: str) -> None:
        self.message = message

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise InvalidOption(self.message)


class FunctionLike:
    """An object with the name, the signature and the attributes of a function."""

    __wrapped__: Callable[..., Any]
    __name__: str

    def __init__(self, func: Callable[..., Any], name: str) -> None:
        self.__name__ = self.__qualname__ = name  # A partial or a callable object has none.
        functools.update_wrapper(self, func, updated=())  # type: ignore[arg-type]
        if iscoroutinefunction(func) and not iscoroutinefunction(self):
            markcoroutinefunction(self)  # type: ignore[type-var]
        # A decorator above `@job` copies these to its wrapper, where they raise. On this object,
        # `__getattribute__` skips them and finds the real methods.
        message = f"{name} has a decorator above @job, which a job would skip. {DECORATOR_ORDER}"
        vars(self).update(dict.fromkeys(_ENQUEUING_METHODS, _Refusal(message)))

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *filter(_is_shared, dir(self.__wrapped__))})

    if not TYPE_CHECKING:  # A type checker would accept any misspelled attribute.

        def __getattribute__(self, name: str) -> Any:
            if name == "__call__":  # `mock` reads an object's signature from here.
                return self.__wrapped__
            value = object.__getattribute__(self, name)
            if type(value) is not _Refusal:
                return value
            method = getattr(type(self), name)
            return method.__get__(self) if hasattr(method, "__get__") else method

        def __getattr__(self, name: str) -> Any:
            if not _is_shared(name):
                raise AttributeError(name)
            return getattr(self.__wrapped__, name)


def _is_shared(name: str) -> bool:
    return name in _FUNCTION_ATTRIBUTES or not name.startswith("__")


def plain_function(func: Callable[..., Any], refusal: str) -> Callable[..., Any]:
    """A function that calls `func`, and raises `refusal` when someone tries to enqueue it."""

    @functools.wraps(func)
    def call(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **kwargs)

    vars(call).update(dict.fromkeys(_ENQUEUING_METHODS, _Refusal(refusal)))
    return markcoroutinefunction(call) if iscoroutinefunction(func) else call

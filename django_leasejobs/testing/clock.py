"""`follow_clock()`: stored time follows Python's clock, and so time-machine and freezegun."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import timedelta
from functools import wraps
from typing import Any, TypeVar, overload
from unittest import TestCase

from django_leasejobs.db.moved_time import Shift, moved_time
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.values.text import shown

Test = TypeVar("Test", bound=Callable[..., Any])

_PYTEST_METHODS = ("test", "setup_method", "teardown_method")


class FollowClock:
    """A context manager, and a decorator for tests and their classes."""

    def __init__(self, shift: Shift | None) -> None:
        self._shift = shift
        self._entered: list[AbstractContextManager[None]] = []

    def __enter__(self) -> None:
        self._entered.append(following := moved_time.following(self._shift))
        following.__enter__()

    def __exit__(self, *error: object) -> None:
        self._entered.pop().__exit__(None, None, None)

    def __call__(self, test: Test) -> Test:
        if isinstance(test, type):
            self._decorate_class(test)
            return test
        decorated: Test = self._decorate_function(test)
        return decorated

    def _decorate_function(self, test: Callable[..., Any]) -> Any:
        if inspect.isgeneratorfunction(test) or inspect.isasyncgenfunction(test):
            raise TypeError(
                f"follow_clock() cannot decorate the generator {test.__name__}. "
                "Put its `yield` inside `with follow_clock():`."
            )

        def following(*args: Any, **kwargs: Any) -> Any:
            with self:
                return test(*args, **kwargs)

        async def afollowing(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await test(*args, **kwargs)

        return wraps(test)(afollowing if inspect.iscoroutinefunction(test) else following)

    def _decorate_class(self, cls: Any) -> None:
        if issubclass(cls, TestCase):
            set_up = cls.setUpClass.__func__

            def set_up_following(case: type[TestCase]) -> None:
                case.enterClassContext(self)
                set_up(case)

            cls.setUpClass = classmethod(set_up_following)
            return
        for name in [name for name in dir(cls) if name.startswith(_PYTEST_METHODS)]:
            method = inspect.getattr_static(cls, name)
            if isinstance(method, staticmethod | classmethod):
                setattr(cls, name, type(method)(self._decorate_function(method.__func__)))
            elif inspect.isfunction(method):
                setattr(cls, name, self._decorate_function(method))


@overload
def follow_clock(test: Test, /) -> Test: ...
@overload
def follow_clock(*, shift: Callable[[timedelta], object] | None = None) -> FollowClock: ...
def follow_clock(test: Any = None, /, *, shift: Shift | None = None) -> Any:
    """Make the times that jobs store and compare come from Python's clock, in this process.

    `shift` is a function that moves Python's clock by a timedelta. `drain(advance=)` then calls it
    for each step, so that `timezone.now()` in a handler moves too.
    """
    # A bound method here is a clock's `shift` or `tick`, given without its keyword.
    if test is not None and (inspect.ismethod(test) or not callable(test)):
        raise InvalidOption(
            f"follow_clock takes a test or its class, not {shown(test)}. To name the function "
            "that moves the clock, write follow_clock(shift=...)."
        )
    if shift is not None and not callable(shift):
        raise InvalidOption(
            f"follow_clock's shift must be a function that takes a timedelta, not {shown(shift)}."
        )
    return FollowClock(shift) if test is None else FollowClock(shift)(test)

"""`on_runner_start` and `on_runner_end`: what a process does before and after all its jobs."""

import inspect
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from django_leasejobs.exceptions import InvalidOption

F = TypeVar("F", bound=Callable[[], object])


class Hook(NamedTuple):
    func: Callable[[], object]
    # Whether `drain()` calls it too. An integration may be only for real workers.
    in_tests: bool = True

    @property
    def name(self) -> str:
        return str(getattr(self.func, "__qualname__", self.func))


at_start: list[Hook] = []
at_end: list[Hook] = []


def on_runner_start(func: F) -> F:
    """Call `func` in each runner before its first job. An `async def` runs on the runner's loop."""
    _add(at_start, func, "on_runner_start")
    return func


def on_runner_end(func: F) -> F:
    """Call `func` in each runner after its last job, unless the runner crashes or is killed."""
    _add(at_end, func, "on_runner_end")
    return func


def _add(hooks: list[Hook], func: Callable[[], object], decorator: str) -> None:
    if not callable(func):
        raise InvalidOption(f"@{decorator} goes on a function, not on {func!r:.100}.")
    hook = Hook(func)
    if inspect.isgeneratorfunction(func) or inspect.isasyncgenfunction(func):
        raise InvalidOption(
            f"{hook.name}: a generator cannot be a hook, since a call would run nothing. "
            "Write one function for on_runner_start, and one for on_runner_end."
        )
    try:
        inspect.signature(func, follow_wrapped=False).bind()
    except TypeError:
        raise InvalidOption(f"{hook.name}: @{decorator} passes no arguments.") from None
    except (ValueError, NameError):  # It is built in, or an annotation is only for type checkers.
        pass
    if hook not in hooks:
        hooks.append(hook)

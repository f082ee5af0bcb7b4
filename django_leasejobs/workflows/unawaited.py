"""The async steps and waits that a handler has called, and has not begun to await."""

import asyncio
import itertools
from collections.abc import Coroutine
from inspect import CORO_CREATED, getcoroutinestate
from typing import Any


class Unawaited:
    def __init__(self) -> None:
        self._calls: dict[int, tuple[str, Coroutine[Any, Any, Any]]] = {}
        self._numbers = itertools.count()
        self._left_in_tasks: set[int] = set()

    def add(self, label: str, coroutine: Coroutine[Any, Any, Any]) -> int:
        self._calls[number := next(self._numbers)] = label, coroutine
        return number

    def remove(self, number: int) -> None:
        self._calls.pop(number, None)

    def note_tasks(self) -> None:
        """Call it before a handler's tasks are cancelled for it, which closes their coroutines."""
        if calls := [*self._calls.items()]:
            left = {task.get_coro() for task in asyncio.all_tasks() if not task.cancelling()}
            self._left_in_tasks |= {number for number, (_, coroutine) in calls if coroutine in left}

    def close(self) -> list[str]:
        """Return the forgotten calls. One that the handler cancelled or closed is not forgotten."""
        forgotten = []
        for number, (label, coroutine) in [*self._calls.items()]:
            if number in self._left_in_tasks or getcoroutinestate(coroutine) == CORO_CREATED:
                forgotten.append(label)
                coroutine.close()
        return forgotten

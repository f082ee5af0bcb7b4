"""Giving results to concurrent async calls in the order of their records, one at a time.

Code that races two calls, or collects results as they come, then sees the same on every replay.
"""

import asyncio
import heapq
import itertools

# Turns of the loop between two results, in which the code that got the first can act on it.
_SPACING = 10


class Turns:
    def __init__(self) -> None:
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._numbers = itertools.count()
        # The loop on which `_count_down` is scheduled, if it is.
        self._loop: asyncio.AbstractEventLoop | None = None

    async def wait(self, position: int) -> None:
        loop = asyncio.get_running_loop()
        heapq.heappush(self._waiting, (position, next(self._numbers), turn := loop.create_future()))
        if self._loop is not loop:
            self._loop = loop
            self._count_down(loop, _SPACING)
        await turn

    def _count_down(self, loop: asyncio.AbstractEventLoop, left: int) -> None:
        if not left:
            if not (turn := heapq.heappop(self._waiting)[2]).cancelled():
                turn.set_result(None)
            if not self._waiting:
                self._loop = None
                return
        loop.call_soon(self._count_down, loop, left - 1 if left else _SPACING)

"""Noticing that the shared loop is blocked, and by which job."""

import asyncio
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.store.claim import Claim

LOOK_EVERY = 0.25
# Counted in looks and not by the clock, so that time spent frozen is no one's fault.
_LOOKS_FOR_A_BLOCK = 4


@dataclass(slots=True)
class Block:
    """A time in which the loop ran one step of one task. Its times are monotonic."""

    began: float
    last_seen: float
    # None for a callback, or a task of no job.
    by: Claim | None
    stack: str = ""
    # Whether it was seen to import a module. That is slow only once.
    imports: bool = False


class LoopBlocks:
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        thread: threading.Thread,
        owners: Mapping[asyncio.Task[Any], RunningJob],
    ) -> None:
        self._loop, self._thread, self._owners = loop, thread, owners
        self._recent: deque[Block] = deque(maxlen=100)
        self._answered = True
        self._task: object = None
        self._looks, self._import_looks = 0, 0

    def look(self) -> Block | None:
        """Call it every `LOOK_EVERY` from another thread. Return the block that is going on."""
        task, now = asyncio.current_task(self._loop), time.monotonic()
        answered, same_task, self._task = self._answered, task is self._task, task
        if answered:
            self._answered = False
            self._loop.call_soon_threadsafe(setattr, self, "_answered", True)
        if answered or not same_task:
            self._looks = self._import_looks = 0
            self._first_seen = now
            return None
        frames = list(traceback.walk_stack(sys._current_frames().get(self._thread.ident or 0)))
        self._looks += 1
        self._import_looks += any("importlib._bootstrap" in f.f_code.co_filename for f, _ in frames)
        if self._looks < _LOOKS_FOR_A_BLOCK:
            return None
        if self._looks == _LOOKS_FOR_A_BLOCK:
            job = self._owners.get(task) if task else None
            self._recent.append(Block(self._first_seen, now, job.claim if job else None))
        block = self._recent[-1]
        block.last_seen, block.imports = now, self._looks - self._import_looks < _LOOKS_FOR_A_BLOCK
        block.stack = "".join(traceback.StackSummary.extract(reversed(frames[:12])).format())
        return block

    def seconds_lost(self, claim: Claim, since: float) -> float:
        """For how long at most other jobs have blocked the loop since that time."""
        return sum(
            max(block.last_seen + LOOK_EVERY - max(block.began - LOOK_EVERY, since), 0)
            for block in self._recent.copy()
            if block.by and block.by.lease != claim.lease
        )

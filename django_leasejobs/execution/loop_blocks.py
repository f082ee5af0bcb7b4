"""Noticing that the shared loop is blocked, and by which job.

A block is one long step of a task, or many shorter *stalls* at one line of one handler. Both are
counted in looks and not by the clock, so that time spent frozen is no one's fault.
"""

import asyncio
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from types import CodeType
from typing import Any, NamedTuple

from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.store.claim import Claim

LOOK_EVERY = 0.1
_LOOKS_FOR_A_BLOCK = 10
# So many stalls are a block if they are all among this many looks.
_LOOKS_REMEMBERED = 30


@dataclass(slots=True)
class Block:
    """A time in which the loop did not come round once. Its times are monotonic."""

    began: float
    last_seen: float
    # None for a callback, or a task of no job.
    by: Claim | None = None
    stack: str = ""
    # Whether it was seen to import a module. That is slow only once.
    imports: bool = False
    of_stalls: bool = False


class _Place(NamedTuple):
    handler: str
    code: CodeType
    instruction: int


class LoopBlocks:
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        thread: threading.Thread,
        owners: Mapping[asyncio.Task[Any], RunningJob],
    ) -> None:
        self._loop, self._thread, self._owners = loop, thread, owners
        self._recent: deque[Block] = deque(maxlen=100)
        self._block: Block | None = None
        self._answered, self._asked_at = True, 0.0
        # What the last look saw, and since when that task's step has run.
        self._task: object = None
        self._place: _Place | None = None
        self._cpu_time = self._step_began = 0.0
        self._looks = self._import_looks = 0
        self._stalls: deque[_Place | None] = deque(maxlen=_LOOKS_REMEMBERED)

    def look(self) -> Block | None:
        """Call it every `LOOK_EVERY` from another thread. Return the block that is going on."""
        task, now = asyncio.current_task(self._loop), time.monotonic()
        job = self._owners.get(task) if task else None
        answered, same_task, self._task = self._answered, task is self._task, task
        if answered:
            self._answered, self._asked_at, self._block = False, now, None
            self._loop.call_soon_threadsafe(setattr, self, "_answered", True)
        frame = sys._current_frames().get(self._thread.ident or 0)
        place = _Place(job.claim.name, frame.f_code, frame.f_lasti) if job and frame else None
        stalls = self._count_stalls(place, same_step=same_task and not answered)
        if answered or not same_task:
            self._looks, self._import_looks, self._step_began = 0, 0, now
            if self._block and not self._block.of_stalls:
                self._block = None
            return self._seen(now)
        frames = list(traceback.walk_stack(frame))
        self._looks += 1
        self._import_looks += any("importlib._bootstrap" in f.f_code.co_filename for f, _ in frames)
        of_stalls = stalls >= _LOOKS_FOR_A_BLOCK > self._looks
        if of_stalls or self._looks >= _LOOKS_FOR_A_BLOCK:
            if self._block is None:
                began = self._asked_at if of_stalls else self._step_began
                self._block = Block(began, now, of_stalls=of_stalls)
                self._recent.append(self._block)
            block = self._block
            block.by = job.claim if job else None
            own_looks = self._looks - self._import_looks
            block.imports = self._import_looks > 0 and own_looks < _LOOKS_FOR_A_BLOCK
            block.stack = "".join(traceback.StackSummary.extract(reversed(frames[:12])).format())
        return self._seen(now)

    def _count_stalls(self, place: _Place | None, *, same_step: bool) -> int:
        """If the loop has stood at `place` since the last look: how often it did so lately."""
        cpu_time = time.process_time()
        # In a busy process, the loop may only be waiting for the GIL.
        is_idle = cpu_time - self._cpu_time < LOOK_EVERY / 10
        stall = place if same_step and is_idle and place == self._place else None
        self._place, self._cpu_time = place, cpu_time
        self._stalls.append(stall)
        return self._stalls.count(stall) if stall else 0

    def _seen(self, now: float) -> Block | None:
        if self._block:
            self._block.last_seen = now
        return self._block

    def seconds_lost(self, claim: Claim, since: float) -> float:
        """For how long at most other jobs have blocked the loop since that time."""
        return sum(
            max(block.last_seen + LOOK_EVERY - max(block.began - LOOK_EVERY, since), 0)
            for block in self._recent.copy()
            if block.by and block.by.lease != claim.lease
        )

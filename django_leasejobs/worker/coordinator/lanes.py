"""Claiming for a worker's threads and for its loops apart, so that neither waits for the other."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

from django_leasejobs.core.options import Options
from django_leasejobs.execution.claim_policy import ClaimPolicy
from django_leasejobs.execution.job_source import Capacity, FindOptions, pause_after
from django_leasejobs.store.claim import Claim, ClaimingWorker

# A claim that takes longer than this, beyond its jobs' share, has passed over the other's backlog.
_SLOW, _PER_JOB = 0.02, 0.0002


class _Lane:
    def __init__(self, worker: ClaimingWorker, find_options: FindOptions, *, loop: bool) -> None:
        self.worker, self._find_options, self._loop = replace(worker), find_options, loop
        self.policy = ClaimPolicy(self.worker, self._options_if_ours)
        self.on_loop: frozenset[str] = frozenset()
        self._paused_until = 0.0

    def _options_if_ours(self, name: str) -> Options | None:
        return self._find_options(name) if (name in self.on_loop) == self._loop else None

    def _own(self, capacity: Capacity) -> Capacity:
        return capacity._replace(jobs=capacity.on_loop, prefetch=0) if self._loop else capacity

    def due(self, capacity: Capacity | None) -> float:
        if self._loop and not self.on_loop:
            return math.inf
        return max(self.policy.due(capacity and self._own(capacity)), self._paused_until)

    def claim(self, capacity: Capacity) -> list[Claim]:
        began, own = time.monotonic(), self._own(capacity)
        if self.due(capacity) > began:
            return []
        claims = self.policy.claim(own)
        wasted = time.monotonic() - began - _PER_JOB * len(claims)
        if self.on_loop and wasted > _SLOW and len(claims) < own.jobs:
            self._paused_until = began + pause_after(wasted)
        return claims


class Lanes:
    """Two claim policies that act as one. `on_loop` gives the handlers that need no thread."""

    def __init__(
        self,
        worker: ClaimingWorker,
        find_options: FindOptions,
        on_loop: Callable[[], frozenset[str]],
    ) -> None:
        self._worker, self._on_loop = worker, on_loop
        self._threads = _Lane(worker, find_options, loop=False)
        self._loop = _Lane(worker, find_options, loop=True)
        self._both = (self._threads, self._loop)

    def wake(self, kind: str, queue: str, limit_key: str | None = None) -> None:
        self._threads.policy.wake(kind, queue, limit_key)
        if kind != "line":  # Advancing a line claims nothing.
            self._loop.policy.wake(kind, queue, limit_key)

    def rewind(self, queue: str) -> None:
        for lane in self._both:
            lane.policy.rewind(queue)

    def due(self, capacity: Capacity | None = None) -> float:
        self._threads.on_loop = self._loop.on_loop = self._on_loop()
        return min(lane.due(capacity) for lane in self._both)

    def claim(self, capacity: Capacity) -> list[Claim]:
        """One lane's jobs. If the other's were claimed too, an error there would lose these."""
        self._threads.on_loop = self._loop.on_loop = on_loop = self._on_loop()
        self._threads.worker.unknown_names = self._worker.unknown_names | on_loop
        self._loop.worker.only_names = on_loop
        self._both = self._both[::-1]
        return next(filter(None, (lane.claim(capacity) for lane in self._both)), [])

    def take_places(self) -> list[tuple[str, str]]:
        return [place for lane in self._both for place in lane.policy.take_places()]

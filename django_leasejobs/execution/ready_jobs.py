"""Claiming the jobs that wait only for a thread, from one queue or from many at once."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence

from django_leasejobs.store import claim as store
from django_leasejobs.store.claim import Claim, Position

from .job_source import Capacity, JobSource, pause_after


class ReadyJobs(JobSource):
    """A queue's ready jobs.

    While an old snapshot stops vacuum, the head of the index fills with dead entries, and a claim
    from the head reads them all. So a claim resumes where the last one ended. It starts from the
    head, to find late commits and higher priorities, as often as that is cheap: normally, always.
    """

    _SLOW = 0.02

    _position: Position | None = None
    _rewind_cost = _rewind_at = 0.0
    _woken = False

    def wake(self, limit_key: str | None) -> None:
        self._woken = self.due > time.monotonic()
        self.due = 0.0

    @property
    def exhausted(self) -> bool:
        return super().exhausted and self._rewind_cost < self._SLOW

    def claim(self, capacity: Capacity) -> list[Claim]:
        began = time.monotonic()
        after = self._start(began)
        claims = store.claim(self.worker, self.queue, capacity.jobs, after)
        self._claimed(claims, capacity.jobs, after, began, time.monotonic() - began)
        return claims

    @staticmethod
    def claim_together(sources: Sequence["ReadyJobs"], share: int) -> list[Claim]:
        """Tuning: claim `share` jobs from each of many queues, in one statement."""
        began = time.monotonic()
        starts = {source.queue: source._start(began) for source in sources}
        claims = store.claim_from_each(sources[0].worker, starts, share)
        took, by_queue = time.monotonic() - began, defaultdict(list)
        for claim in claims:
            by_queue[claim.queue].append(claim)
        for source in sources:
            own, after = by_queue[source.queue], starts[source.queue]
            source._claimed(own, share, after, began, took, len(sources))
        return claims

    def _start(self, now: float) -> Position | None:
        """Where the next claim resumes, or None for the head."""
        # A new job is most likely at the end, and should not wait for a slow pass from the head.
        hurry = self._woken and self._rewind_cost >= self._SLOW
        return self._position if now < self._rewind_at or hurry else None

    def _claimed(
        self, claims: list[Claim], wanted: int, after: Position | None,
        began: float, took: float, queues: int = 1,
    ) -> None:  # fmt: skip
        self._woken = False
        if after is None:
            self._rewind_cost, self._rewind_at = took / queues, began + pause_after(took)
        if claims:
            self._position = claims[-1].position
        if len(claims) < wanted:
            # Only a pass from the head shows that the queue is empty.
            self.due = math.inf if after is None else self._rewind_at

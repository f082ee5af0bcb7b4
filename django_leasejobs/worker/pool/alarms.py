"""When each running job next needs attention. A turn looks only at the jobs that are due."""

import heapq
import math
from collections.abc import Iterator, Mapping

from django_leasejobs.store.claim import Lease

from .started_job import StartedJob

_SLACK = 100


class Alarms:
    """An alarm may be early or out of date, so whoever gets one checks the job itself."""

    def __init__(self, running: Mapping[Lease, StartedJob]) -> None:
        self._running = running
        # Jobs that have started or changed. Most of them end before they need a place in the heap.
        self.changed: list[Lease] = []
        self._heap: list[tuple[float, Lease]] = []

    def take_due(self, now: float) -> Iterator[StartedJob]:
        heap, due = self._heap, self.changed
        self.changed = []
        while heap and heap[0][0] <= now:
            due.append(heapq.heappop(heap)[1])
        return filter(None, map(self._running.get, due))

    def set(self, job: StartedJob, at: float) -> None:
        if at < math.inf and at != job.alarm_at:
            heapq.heappush(self._heap, (at, job.claim.lease))
        job.alarm_at = at

    def next_at(self) -> float:
        if len(self._heap) > 2 * len(self._running) + _SLACK:
            self._heap = [(job.alarm_at, lease) for lease, job in self._running.items()]
            heapq.heapify(self._heap)
        return 0.0 if self.changed else self._heap[0][0] if self._heap else math.inf

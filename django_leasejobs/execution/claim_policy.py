"""Which jobs to claim next. Each queue and kind of waiting job gets a turn, so none starves."""

import math
import time
from typing import cast

from django_leasejobs.store import claim as store
from django_leasejobs.store.claim import Claim, ClaimingWorker

from .fair_turns import FairJobs
from .free_lines import FreeLines
from .job_source import Capacity, FindOptions, JobSource
from .limited_jobs import LimitedJobs
from .ready_jobs import ReadyJobs

# From so many queues with ready jobs, one statement claims from them all.
_MANY_QUEUES = 8


class IsolatedJobs(JobSource):
    """A queue's ready jobs that each need a runner of their own."""

    fair = _only_suspects = False

    def fits(self, capacity: Capacity) -> bool:
        return capacity.isolated and (capacity.suspect or not self._only_suspects)

    def wake(self, limit_key: str | None) -> None:
        self.due, self._only_suspects = 0.0, False

    def claim(self, capacity: Capacity) -> list[Claim]:
        claims = store.claim_isolated(
            self.worker, self.queue, suspect_too=capacity.suspect, fair=self.fair
        )
        self._only_suspects = not claims
        if not claims and capacity.suspect:
            self.due = math.inf
        return claims


class IsolatedFairJobs(IsolatedJobs):
    """The same for fair jobs. They are rare, and do not take turns."""

    fair = True


# By the names that `store.poll` and notifications use.
SOURCES: dict[str, type[JobSource]] = {
    "ready": ReadyJobs,
    "isolated": IsolatedJobs,
    "blocked": LimitedJobs,
    "fair": FairJobs,
    "fair_isolated": IsolatedFairJobs,
    "line": FreeLines,
}
_Sources = dict[tuple[str, str], JobSource]


class ClaimPolicy:
    """A worker's sources, which take turns."""

    def __init__(self, worker: ClaimingWorker, find_options: FindOptions) -> None:
        self._worker, self._find_options = worker, find_options
        self._sources: _Sources = {}
        self._places: list[tuple[str, str]] = []
        # Limits with a free slot, which the jobs of other queues may be waiting for too.
        self._freed: set[str] = set()

    def wake(self, kind: str, queue: str, limit_key: str | None = None) -> None:
        if (kind, queue) not in self._sources:
            self._sources[kind, queue] = SOURCES[kind](self._worker, queue, self._find_options)
        self._sources[kind, queue].wake(limit_key)
        if kind == "blocked" and limit_key:
            self._freed.add(limit_key)

    def rewind(self, queue: str) -> None:
        """Start the queue's next claim from its head, where released jobs return."""
        self._sources["ready", queue] = ReadyJobs(self._worker, queue, self._find_options)

    def due(self, capacity: Capacity | None = None) -> float:
        """When a source that fits `capacity`, or any source, is next worth asking."""
        fitting = (s for s in self._sources.values() if capacity is None or s.fits(capacity))
        return min((source.due for source in fitting), default=math.inf)

    def claim(self, capacity: Capacity) -> list[Claim]:
        """Claim from the source that has waited longest for its turn."""
        if self._freed:
            for source in self._sources.values():
                source.slots_are_free(self._freed)
            self._freed.clear()
        now = time.monotonic()
        due = {key: s for key, s in self._sources.items() if s.due <= now and s.fits(capacity)}
        for kind, queue in list(due):
            if kind == "fair":  # Ready jobs take their turns there, so that priorities hold.
                due.pop(("ready", queue), None)
        if not due:
            return []
        asked = _next_to_ask(due, capacity.jobs)
        if not capacity.prefetch:  # These jobs may be long, so leave threads for the other sources.
            capacity = capacity._replace(jobs=math.ceil(capacity.jobs * len(asked) / len(due)))
        if len(asked) == 1:
            claims = next(iter(asked.values())).claim(capacity)
        else:
            ready = cast("list[ReadyJobs]", list(asked.values()))
            claims = ReadyJobs.claim_together(ready, max(capacity.jobs // len(asked), 1))
        for key, source in asked.items():
            if claims or source.due < math.inf:  # One that met a full limit stays next in turn.
                source.asked_at = now
            self._places += source.take_places()
            if source.exhausted:
                del self._sources[key]
        return claims

    def take_places(self) -> list[tuple[str, str]]:
        """Each (kind, queue) to which claiming has moved jobs."""
        places, self._places = self._places, []
        return places


def _next_to_ask(due: _Sources, jobs: int) -> _Sources:
    """The source that has waited longest. Among many queues, the next ready ones come with it."""
    keys = sorted(due, key=lambda key: due[key].asked_at)
    ready = [key for key in keys if key[0] == "ready"]
    together = len(ready) >= _MANY_QUEUES and ready[0] == keys[0]
    return {key: due[key] for key in (ready[:jobs] if together else keys[:1])}

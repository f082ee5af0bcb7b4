"""Which jobs to claim next. Each queue and kind of waiting job gets a turn, so none starves."""

import math
import time

from django_leasejobs.store import claim as store
from django_leasejobs.store.claim import Claim, ClaimingWorker, Position

from .fair_turns import FairJobs
from .free_lines import FreeLines
from .job_source import Capacity, FindOptions, JobSource, pause_after
from .limited_jobs import LimitedJobs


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
        # A new job is most likely at the end, and should not wait for a slow pass from the head.
        hurry = self._woken and self._rewind_cost >= self._SLOW
        rewind = self._position is None or (began >= self._rewind_at and not hurry)
        after = None if rewind else self._position
        claims = store.claim(self.worker, self.queue, capacity.jobs, after)
        self._woken = False
        if rewind:
            self._rewind_cost = time.monotonic() - began
            self._rewind_at = began + pause_after(self._rewind_cost)
        if claims:
            self._position = claims[-1].position
        if len(claims) < capacity.jobs:
            # Only a pass from the head shows that the queue is empty.
            self.due = math.inf if rewind else self._rewind_at
        return claims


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


class ClaimPolicy:
    """A worker's sources, which take turns."""

    def __init__(self, worker: ClaimingWorker, find_options: FindOptions) -> None:
        self._worker, self._find_options = worker, find_options
        self._sources: dict[tuple[str, str], JobSource] = {}
        self._places: list[tuple[str, str]] = []

    def wake(self, kind: str, queue: str, limit_key: str | None = None) -> None:
        if (kind, queue) not in self._sources:
            self._sources[kind, queue] = SOURCES[kind](self._worker, queue, self._find_options)
        self._sources[kind, queue].wake(limit_key)

    def rewind(self, queue: str) -> None:
        """Start the queue's next claim from its head, where released jobs return."""
        self._sources["ready", queue] = ReadyJobs(self._worker, queue, self._find_options)

    def due(self, capacity: Capacity | None = None) -> float:
        """When a source that fits `capacity`, or any source, is next worth asking."""
        fitting = (s for s in self._sources.values() if capacity is None or s.fits(capacity))
        return min((source.due for source in fitting), default=math.inf)

    def claim(self, capacity: Capacity) -> list[Claim]:
        """Claim from the source that has waited longest for its turn."""
        now = time.monotonic()
        due = {key: s for key, s in self._sources.items() if s.due <= now and s.fits(capacity)}
        for kind, queue in list(due):
            if kind == "fair":  # Ready jobs take their turns there, so that priorities hold.
                due.pop(("ready", queue), None)
        if not due:
            return []
        key = min(due, key=lambda key: due[key].asked_at)
        source = due[key]
        source.asked_at = now
        if not capacity.prefetch:  # These jobs may be long, so leave threads for the other sources.
            capacity = capacity._replace(jobs=math.ceil(capacity.jobs / len(due)))
        claims = source.claim(capacity)
        self._places += source.take_places()
        if source.exhausted:
            del self._sources[key]
        return claims

    def take_places(self) -> list[tuple[str, str]]:
        """Each (kind, queue) to which claiming has moved jobs."""
        places, self._places = self._places, []
        return places

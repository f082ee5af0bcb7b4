"""Which jobs to claim next. Each queue and kind of waiting job gets a turn, so none starves."""

import math
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from django_leasejobs.core.options import Options
from django_leasejobs.store import claim as store
from django_leasejobs.store import limits
from django_leasejobs.store.claim import SUSPECT_AFTER, Claim, ClaimingWorker, Position

# A handler's options by its name, or None if the worker's code lacks it.
FindOptions = Callable[[str], Options | None]


class Capacity(NamedTuple):
    """What the worker can take now."""

    jobs: int
    # How many claimed jobs may wait for a thread.
    prefetch: int
    # Whether it can take a job that needs a runner of its own, and whether that may be a suspect.
    isolated: bool
    suspect: bool


def pause_after(seconds: float) -> float:
    """How long to wait after a search that took `seconds`, so that searching stays cheap."""
    return min(15 * seconds, 10.0)


class JobSource(ABC):
    """One kind of waiting job in one queue. `due` is when a claim is next worth trying."""

    def __init__(self, worker: ClaimingWorker, queue: str, find_options: FindOptions) -> None:
        self.worker, self.queue, self.find_options = worker, queue, find_options
        self.due, self.asked_at = 0.0, time.monotonic()

    def wake(self, limit_key: str | None) -> None:
        self.due = 0.0

    def fits(self, capacity: Capacity) -> bool:
        return capacity.jobs > 0

    @property
    def exhausted(self) -> bool:
        """Whether the source is empty, and has no state that is worth keeping."""
        return self.due == math.inf

    @abstractmethod
    def claim(self, capacity: Capacity) -> list[Claim]: ...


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

    _only_suspects = False

    def fits(self, capacity: Capacity) -> bool:
        return capacity.isolated and (capacity.suspect or not self._only_suspects)

    def wake(self, limit_key: str | None) -> None:
        self.due, self._only_suspects = 0.0, False

    def claim(self, capacity: Capacity) -> list[Claim]:
        claims = store.claim_isolated(self.worker, self.queue, suspect_too=capacity.suspect)
        self._only_suspects = not claims
        if not claims and capacity.suspect:
            self.due = math.inf
        return claims


# A limit's key, and the losses of its first job if that job must run isolated.
WaitingLimit = tuple[str, int | None]


class LimitedJobs(JobSource):
    """A queue's jobs that wait for a limit. It sweeps over the limits, a page at a time."""

    page_size = 200

    def __init__(self, worker: ClaimingWorker, queue: str, find_options: FindOptions) -> None:
        super().__init__(worker, queue, find_options)
        self._after = ""
        self._next_sweep = math.inf
        self._freed: set[str] = set()

    def wake(self, limit_key: str | None) -> None:
        self.due = 0.0
        if self._after:
            self._next_sweep = 0.0
        if limit_key and len(self._freed) < self.page_size:
            self._freed.add(limit_key)

    def requests(self, page: list[WaitingLimit], capacity: Capacity) -> list[limits.LimitRequest]:
        """Earlier requests are served first, so a random order gives every limit its turn."""
        return limit_requests(random.sample(page, len(page)), capacity, self.find_options)

    def claim(self, capacity: Capacity) -> list[Claim]:
        began = time.monotonic()
        page = limits.waiting_limits(self.queue, self._after, self.page_size)
        more = len(page) == self.page_size
        requests = self.requests(page, capacity)
        if more or self._after:  # A limit that has just freed a slot need not wait for its page.
            freed = self._freed.difference(dict(page))
            requests += limit_requests([(key, None) for key in freed], capacity, self.find_options)
        claims = []
        if requests:
            claims = limits.claim_limited(self.worker, self.queue, requests, capacity.jobs)
        self._freed.clear()
        if len(claims) == capacity.jobs or any(claim.isolated for claim in claims):
            self._next_sweep = 0.0
        elif rated := [request for request in requests if request.starts]:
            seconds = limits.seconds_until_room(rated)
            self._next_sweep = min(self._next_sweep, time.monotonic() + seconds)
        if more:
            self._after, _ = page[-1]
            self.due = began + (0.0 if claims else pause_after(time.monotonic() - began))
        else:
            self._after, self.due, self._next_sweep = "", self._next_sweep, math.inf
        return claims


def limit_requests(
    waiting: list[WaitingLimit], capacity: Capacity, find_options: FindOptions
) -> list[limits.LimitRequest]:
    """What to ask of each limit. This worker's code says what the limit is, if any."""
    requests, may_isolate = [], capacity.isolated
    for key, losses in waiting:
        if options := find_options(key.partition(" ")[0]):
            isolated = (
                may_isolate and losses is not None and (capacity.suspect or losses < SUSPECT_AFTER)
            )
            may_isolate = may_isolate and not isolated
            most = 1 if isolated else capacity.jobs
            starts, period = options.rate or (None, None)
            requests.append(
                limits.LimitRequest(key, most, isolated, options.max_running, starts, period)
            )
    return requests


# By the names that `store.poll` and notifications use.
SOURCES: dict[str, type[JobSource]] = {
    "ready": ReadyJobs,
    "isolated": IsolatedJobs,
    "blocked": LimitedJobs,
}


class ClaimPolicy:
    """A worker's sources, which take turns."""

    def __init__(self, worker: ClaimingWorker, find_options: FindOptions) -> None:
        self._worker, self._find_options = worker, find_options
        self._sources: dict[tuple[str, str], JobSource] = {}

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
        if not due:
            return []
        key = min(due, key=lambda key: due[key].asked_at)
        source = due[key]
        source.asked_at = now
        if not capacity.prefetch:  # These jobs may be long, so leave threads for the other sources.
            capacity = capacity._replace(jobs=math.ceil(capacity.jobs / len(due)))
        claims = source.claim(capacity)
        if source.exhausted:
            del self._sources[key]
        return claims

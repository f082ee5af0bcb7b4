"""Claiming the jobs that wait for a limit."""

import math
import random
import time
from itertools import groupby

from django_leasejobs.store import limits
from django_leasejobs.store.claim import SUSPECT_AFTER, Claim, ClaimingWorker
from django_leasejobs.store.limits import WaitingLimit
from django_leasejobs.values.waits import NOT_LIMITS

from .fair_turns import Turns
from .job_source import Capacity, FindOptions, JobSource, pause_after


class LimitedJobs(JobSource):
    """A queue's jobs that wait for a limit. It sweeps over the limits, a page at a time."""

    page_size = 200

    def __init__(self, worker: ClaimingWorker, queue: str, find_options: FindOptions) -> None:
        super().__init__(worker, queue, find_options)
        self._after = ""
        self._next_sweep = math.inf
        self._freed: set[str] = set()
        self._turns: dict[str, Turns] = {}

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
            freed = self._freed.difference(limit.key for limit in page)
            requests += limit_requests([*map(WaitingLimit, freed)], capacity, self.find_options)
        self._note_turns(page)
        claims = self._claim_all(requests, capacity.jobs)
        self._freed.clear()
        if len(claims) == capacity.jobs or any(claim.isolated for claim in claims):
            self._next_sweep = 0.0
        elif rated := [request for request in requests if request.starts]:
            seconds = limits.seconds_until_room(rated)
            self._next_sweep = min(self._next_sweep, time.monotonic() + seconds)
        if more:
            self._after = page[-1].key
            self.due = began + (0.0 if claims else pause_after(time.monotonic() - began))
        else:
            self._after, self.due, self._next_sweep = "", self._next_sweep, math.inf
        return claims

    @property
    def exhausted(self) -> bool:
        return super().exhausted and not self._turns

    def _note_turns(self, page: list[WaitingLimit]) -> None:
        for limit in page:
            if not limit.has_turns:
                self._turns.pop(limit.key, None)
            elif limit.key not in self._turns and limit.key not in NOT_LIMITS:
                self._turns[limit.key] = Turns(self.worker, self.queue)

    def _claim_all(self, requests: list[limits.LimitRequest], most: int) -> list[Claim]:
        """A limit with fair jobs needs a claim of its own. The others share one."""
        claims: list[Claim] = []
        for turns, group in groupby(requests, self._turns_of):
            if turns is None:
                claims += limits.claim_limited(
                    self.worker, self.queue, [*group], most - len(claims)
                )
            elif served := turns.claim(most - len(claims), next(group)):
                claims += served
                self._next_sweep = 0.0  # Some values may have had less than their share.
            if len(claims) == most:
                break
        return claims

    def _turns_of(self, request: limits.LimitRequest) -> Turns | None:
        return None if request.isolated else self._turns.get(request.limit_key)


def limit_requests(
    waiting: list[WaitingLimit], capacity: Capacity, find_options: FindOptions
) -> list[limits.LimitRequest]:
    """What to ask of each limit. This worker's code says what the limit is, if any."""
    requests, may_isolate = [], capacity.isolated
    for key, losses, _ in waiting:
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

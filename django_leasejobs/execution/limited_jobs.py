"""Claiming the jobs that wait for a limit."""

import random
from itertools import groupby

from django_leasejobs.store import limits
from django_leasejobs.store.claim import SUSPECT_AFTER, Claim, ClaimingWorker
from django_leasejobs.store.waiting_limits import WaitingLimit
from django_leasejobs.values.waits import NOT_LIMITS

from .fair_turns import Turns
from .job_source import Capacity, FindOptions, JobSource
from .limit_search import LimitSearch


class LimitedJobs(JobSource):
    """A queue's jobs that wait for a limit. Its search says which limits to ask."""

    page_size = 200

    def __init__(self, worker: ClaimingWorker, queue: str, find_options: FindOptions) -> None:
        super().__init__(worker, queue, find_options)
        self._search = LimitSearch(queue, self.page_size)
        self._turns: dict[str, Turns] = {}
        # The limits that it asked last. Jobs may still wait under them.
        self._asked: set[str] = set()

    def wake(self, limit_key: str | None) -> None:
        self._search.wake(limit_key)
        self.due = self._search.due

    def slots_are_free(self, limit_keys: set[str]) -> None:
        for key in self._asked & limit_keys:
            self.wake(key)

    def requests(self, page: list[WaitingLimit], capacity: Capacity) -> list[limits.LimitRequest]:
        """Earlier requests are served first, so a random order gives every limit its turn."""
        return limit_requests(random.sample(page, len(page)), capacity, self.find_options)

    def claim(self, capacity: Capacity) -> list[Claim]:
        page, likely = self._search.next_limits()
        requests = self.requests(page, capacity) + self.requests(likely, capacity)
        self._note_turns(page + likely)
        claims = self._claim_all(requests, capacity.jobs)
        is_full = len(claims) == capacity.jobs or any(claim.isolated for claim in claims)
        rated = [request for request in requests if request.starts and not is_full]
        # Under a limit with fair jobs, some values may have had less than their share.
        left_jobs = is_full or any(claim.limit_key in self._turns for claim in claims)
        waits = limits.seconds_until_room(rated) if rated else {}
        self._search.asked(waits, found_jobs=bool(claims), left_jobs=left_jobs)
        self.due, self._asked = self._search.due, {request.limit_key for request in requests}
        return claims

    @property
    def exhausted(self) -> bool:
        return super().exhausted and not (self._turns or self._search.is_long or self._asked)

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
            else:
                claims += turns.claim(most - len(claims), next(group))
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

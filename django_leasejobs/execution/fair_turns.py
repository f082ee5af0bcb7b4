"""Whose turn it is. Each worker goes round the values by itself, so workers share no counter."""

import math
import time
from itertools import groupby, zip_longest

from django_leasejobs.store import claim as store
from django_leasejobs.store import limits, turns
from django_leasejobs.store.claim import Claim, ClaimingWorker
from django_leasejobs.store.limits import LimitRequest
from django_leasejobs.values.waits import TURN

from .job_source import Capacity, FindOptions, JobSource

# Values beyond those that a claim needs. They stand in for any whose jobs are locked.
_SPARE_VALUES = 8
_RETRY_LOCKED = 0.05


class Turns:
    """The turns among one queue's fair jobs: those under one limit, or those under none."""

    def __init__(self, worker: ClaimingWorker, queue: str) -> None:
        self._worker, self._queue = worker, queue
        # The value that was served last at each priority, and the subkey within each scope.
        self._last: dict[int, str] = {}
        self._last_subkeys: dict[int, dict[str, str]] = {}
        # Whether the last claim found nothing, and yet did not get round to every value.
        self.has_more = False

    def claim(self, limit: int, request: LimitRequest | None = None) -> list[Claim]:
        """Claim at the highest priority that yields a job. `request` is the limit, if any."""
        key, count = request.limit_key if request else TURN, limit + _SPARE_VALUES
        below, self.has_more = turns.ABOVE_EVERY_PRIORITY, False
        while found := turns.next_round(
            self._worker, self._queue, key, below=below, last_served=self._last, count=count
        ):
            if claims := self._serve(found, limit, request):
                return claims
            if request:  # The limit is full, and whoever is next stays next.
                break
            if len(found.values) == count:
                self._last[found.priority], self.has_more = found.values[-1], True
            below = found.priority
        return []

    def _serve(self, found: turns.Round, limit: int, request: LimitRequest | None) -> list[Claim]:
        """Give the values equal shares. The jobs are returned in turns too."""
        share, left = math.ceil(limit / max(len(found.values), 1)), limit
        shares: list[list[Claim]] = []
        for is_plain, group in groupby(found.values, turns.PLAIN.__eq__):
            values, wanted = list(group), request and request._replace(most=left)
            if is_plain:
                claimed = {turns.PLAIN: self._claim_plain(found.priority, min(share, left), wanted)}
            else:
                claimed = self._claim_fair(found.priority, values, share, left, wanted)
            if served := [value for value in values if claimed.get(value)]:
                self._last[found.priority] = served[-1]
                shares += map(claimed.__getitem__, served)
            if not (left := limit - sum(map(len, shares))):
                break
        return [claim for turn in zip_longest(*shares) for claim in turn if claim]

    def _claim_plain(self, priority: int, limit: int, request: LimitRequest | None) -> list[Claim]:
        if request:
            return limits.claim_limited(self._worker, self._queue, [request], limit)
        return store.claim_at(self._worker, self._queue, limit, priority)

    def _claim_fair(
        self, priority: int, values: list[str], share: int, limit: int, request: LimitRequest | None
    ) -> dict[str, list[Claim]]:
        subkeys = self._last_subkeys.setdefault(priority, {})
        served = turns.claim_shares(
            self._worker, self._queue, priority, values, subkeys,
            share=share, limit=limit, request=request,
        )  # fmt: skip
        subkeys.update(served.subkeys)
        return served.claims


class FairJobs(JobSource):
    """A queue's fair jobs that are under no limit. While it has any, its ready jobs join them."""

    def __init__(self, worker: ClaimingWorker, queue: str, find_options: FindOptions) -> None:
        super().__init__(worker, queue, find_options)
        self._turns = Turns(worker, queue)

    def claim(self, capacity: Capacity) -> list[Claim]:
        if not (claims := self._turns.claim(capacity.jobs)):
            self.due = time.monotonic() + _RETRY_LOCKED if self._turns.has_more else math.inf
        return claims

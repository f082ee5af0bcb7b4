"""The jobs that a runner has been given and has not started. Each has a time to start by."""

import math
from collections import deque
from collections.abc import Iterator

from django_leasejobs.core.running_job import StopReason
from django_leasejobs.store.claim import Claim, Lease, lease_of


class Unstarted:
    def __init__(self) -> None:
        self.claims: dict[Lease, Claim] = {}
        self.stop_at_start: dict[Lease, StopReason] = {}
        # Jobs that missed their start. Until the runner has confirmed that, it may be stuck.
        self.missed: set[Lease] = set()
        self._deadlines: deque[tuple[float, list[Lease]]] = deque()

    def add(self, claims: list[Claim], start_by: float | None) -> None:
        leases = list(map(lease_of, claims))
        self.claims.update(zip(leases, claims, strict=True))
        if start_by is not None:
            self._deadlines.append((start_by, leases))

    def take_missed(self, now: float) -> Iterator[Claim]:
        """The jobs that did not start in time. The runner will never start them."""
        if not self.claims:
            self._deadlines.clear()
            self.stop_at_start.clear()
        while self.due < now:
            for lease in self._deadlines.popleft()[1]:
                if claim := self.claims.pop(lease, None):
                    self.missed.add(lease)
                    yield claim

    def take_all(self) -> list[Claim]:
        claims = list(self.claims.values())
        self.claims.clear()
        return claims

    @property
    def due(self) -> float:
        return self._deadlines[0][0] if self._deadlines else math.inf

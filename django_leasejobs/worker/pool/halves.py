"""Finding which of a loop's many jobs kills its runner: they run again in ever smaller groups.

The groups follow from each job's count of losses, so any worker can go on where another left off.
"""

import math
from collections import deque
from collections.abc import Iterator

from django_leasejobs.store.claim import SUSPECT_AFTER, Claim, Lease

# The jobs of one death come back in several claims, and are split once those have stopped.
_GATHER_FOR = 0.25


def split(claims: list[Claim], slots: int) -> Iterator[list[Claim]]:
    """Groups of at most half of the jobs with the same losses, and halved for each loss."""
    for losses in sorted({claim.losses for claim in claims}):
        alike = [claim for claim in claims if claim.losses == losses]
        size = max(min(math.ceil(len(alike) / 2), slots >> (losses - SUSPECT_AFTER + 1)), 1)
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


class Halves:
    """Claimed jobs that wait for a runner of their group's own. Their leases are renewed."""

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self.claims: dict[Lease, Claim] = {}
        self._gathered: list[Claim] = []
        self._groups: deque[list[Claim]] = deque()
        self.due = math.inf

    def add(self, claims: list[Claim], now: float) -> None:
        self.claims.update({claim.lease: claim for claim in claims})
        self._gathered += claims
        self.due = now + _GATHER_FOR

    def has_group(self, now: float) -> bool:
        if now >= self.due:
            self._groups += split(self._gathered, self._slots)
            self._gathered, self.due = [], math.inf
        return bool(self._groups)

    def take_group(self) -> list[Claim]:
        return [claim for claim in self._groups.popleft() if self.claims.pop(claim.lease, None)]

"""A runner whose loop is blocked: how long the jobs that it holds up have to wait."""

import math
from dataclasses import dataclass

from django_leasejobs.store.claim import Lease

# After this long, new jobs go to a new runner.
_RETIRE_AFTER = 5.0
# After this long, the runner is ended so that the other jobs of its loop can run elsewhere.
_END_AFTER = 10.0


@dataclass(frozen=True, slots=True)
class BlockedLoop:
    since: float
    # None if it is no job's task that blocks.
    by: Lease | None
    # The jobs that were on the loop when the runner last looked, with or without a thread.
    on_loop: frozenset[Lease]

    @property
    def retire_at(self) -> float:
        return self.since + _RETIRE_AFTER

    def end_at(self, running: int, grace: float) -> float:
        """A job that blocks no other may go on. Jobs on threads get the grace to finish."""
        if len(self.on_loop) <= (self.by is not None):
            return math.inf
        return self.since + _END_AFTER + (grace if running > len(self.on_loop) else 0)

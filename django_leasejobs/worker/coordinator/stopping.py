"""A worker's way from the request to stop until it may exit."""

import math
import time

from django_leasejobs.core import logs
from django_leasejobs.values.durations import describe
from django_leasejobs.worker.leases.held_leases import HeldLeases

from .parts import Pool

# How long after the grace a worker goes on trying to write its outcomes.
_WRITE_AFTER_GRACE = 3.0


class Stopping:
    """True once the worker has been asked to stop."""

    def __init__(self) -> None:
        self.grace_ends = math.inf
        self._has_logged = False

    def __bool__(self) -> bool:
        return self.grace_ends < math.inf

    def begin(self, grace: float) -> None:
        """Begin the grace, or end it if it has begun."""
        self.grace_ends = time.monotonic() + (0 if self else grace)

    def wind_down(self, pool: Pool, leases: HeldLeases) -> bool:
        """Take the next step. Return whether the worker may exit."""
        now, held = time.monotonic(), leases.claims
        if not self._has_logged and (running := pool.running):
            self._has_logged = True
            text = "Stopping. %d running jobs have %s to finish; a second signal ends that."
            logs.logger.info(text, running, describe(max(self.grace_ends - now, 0)))
        pool.wind_down(grace_is_over=now >= self.grace_ends)
        if held and now > self.grace_ends + _WRITE_AFTER_GRACE:
            logs.logger.error("%d leases are left to expire.", len(held))
            return True
        return pool.empty and not held

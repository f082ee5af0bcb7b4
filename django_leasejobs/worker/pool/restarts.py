"""When to start the successor of a child process that has died, and when to give up."""

import time

_MAX_FAILED_STARTS = 5
# A process that dies after this long did not die of a fault in its start-up.
_STABLE_AFTER = 10.0


def restart_delay(deaths: int) -> float:
    """The wait after so many in a row have died early. The first is replaced at once."""
    return 0.0 if deaths < 2 else min(0.25 * 2.0 ** min(deaths - 2, 7), 30.0)


class Restarts:
    def __init__(self) -> None:
        self.start_at = 0.0
        # Whether so many in a row have failed to start that the worker must stop.
        self.broken = False
        self._failed_starts = self._early_deaths = 0

    def became_ready(self) -> None:
        self._failed_starts = 0

    def died(self, *, was_ready: bool, lived: float) -> float:
        """Return the seconds until the next may start."""
        self._failed_starts += not was_ready
        self.broken = self.broken or self._failed_starts >= _MAX_FAILED_STARTS
        self._early_deaths = 1 if was_ready and lived > _STABLE_AFTER else self._early_deaths + 1
        delay = restart_delay(self._early_deaths)
        self.start_at = time.monotonic() + delay
        return delay

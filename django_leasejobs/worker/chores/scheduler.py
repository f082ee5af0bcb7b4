"""Running each chore when it is due."""

import math
import time
from collections.abc import Callable, Iterator

from django.db import Error

from django_leasejobs.core import logs
from django_leasejobs.db.errors import is_outage, is_unmigrated

from . import (
    find_work,
    fire_schedules,
    promote_jobs,
    prune_rows,
    settle_batches,
    sync_schedules,
    take_over_leases,
    write_totals,
)
from .base import ChoreContext, ChoreResult

# In the order that they run in. `store.poll` says when those that start unscheduled have work.
CHORES: dict[str, Callable[[ChoreContext], ChoreResult]] = {
    "sync_schedules": sync_schedules.run,
    "find_work": find_work.run,
    "fire_schedules": fire_schedules.run,
    "settle_batches": settle_batches.run,
    "promote_jobs": promote_jobs.run,
    "take_over_leases": take_over_leases.run,
    "prune_rows": prune_rows.run,
    "write_totals": write_totals.run,
}
_DUE_AT_START = ("sync_schedules", "find_work", "prune_rows", "write_totals")
_PAUSE_AFTER_ERROR = 5.0


class ChoreScheduler:
    def __init__(self) -> None:
        self._due = dict.fromkeys(CHORES, math.inf) | dict.fromkeys(_DUE_AT_START, 0.0)
        # For a chore whose last run failed: until when it pauses, and the error's text.
        self._errors: dict[str, tuple[float, str]] = {}

    @property
    def due(self) -> float:
        return min(self._due.values())

    def wake(self, chore: str, seconds: float = 0.0) -> None:
        paused_until, _ = self._errors.get(chore, (0.0, ""))
        self._due[chore] = min(self._due[chore], max(time.monotonic() + seconds, paused_until))

    def run_due(self, context: ChoreContext) -> Iterator[tuple[str, str]]:
        """Run the chores that are due, and yield each place where they found waiting jobs."""
        for name, chore in CHORES.items():
            if self._due[name] > time.monotonic():
                continue
            self._due[name] = math.inf
            try:
                result = chore(context)
            except Error as error:
                self._failed(name, error)
                continue
            self._errors.pop(name, None)
            for other, seconds in result.wake.items():
                self.wake(other, seconds)
            if result.again_in is not None:
                self.wake(name, result.again_in)
            yield from result.waiting

    def _failed(self, name: str, error: Error) -> None:
        """An outage ends the turn. Any other error must not stop the other chores."""
        if is_outage(error) or is_unmigrated(error):
            self.wake(name)
            raise error
        _, last_error = self._errors.get(name, (0.0, ""))
        if last_error != str(error):
            logs.logger.error("The chore %r failed, and will be tried again.", name, exc_info=error)
        self._errors[name] = time.monotonic() + _PAUSE_AFTER_ERROR, str(error)
        self.wake(name)

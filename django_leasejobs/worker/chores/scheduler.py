"""Running each chore when it is due."""

import math
import time
import traceback
from collections.abc import Callable, Iterator

from django.db import Error

from django_leasejobs.core import logs
from django_leasejobs.db.errors import is_outage, is_unmigrated

from . import (
    check_row_security,
    expire_jobs,
    find_work,
    promote_jobs,
    prune_rows,
    report_celery_ends,
    take_over_leases,
    wake_jobs,
    write_totals,
)
from .base import ChoreContext, ChoreResult

# In the order that they run in. `store.poll` says when those that are not due at start have work.
CHORES: dict[str, Callable[[ChoreContext], ChoreResult]] = {
    "check_row_security": check_row_security.run,
    "find_work": find_work.run,
    "expire_jobs": expire_jobs.run,
    "promote_jobs": promote_jobs.run,
    "wake_jobs": wake_jobs.run,
    "take_over_leases": take_over_leases.run,
    "report_celery_ends": report_celery_ends.run,
    "prune_rows": prune_rows.run,
    "write_totals": write_totals.run,
}
# These run in the project process.
PROJECT_CHORES = ("sync_schedules", "fire_schedules", "settle_batches")
_DUE_AT_START = ("sync_schedules", "check_row_security", "find_work", "prune_rows", "write_totals")
_PAUSE_AFTER_ERROR = 5.0


class ChoreScheduler:
    def __init__(self) -> None:
        self._due = dict.fromkeys((*CHORES, *PROJECT_CHORES), math.inf)
        self._due |= dict.fromkeys(_DUE_AT_START, 0.0)
        # The chores that the project process is working on.
        self.handed_out: set[str] = set()
        # For a chore whose last run failed: until when it pauses, and the error's text.
        self._errors: dict[str, tuple[float, str]] = {}

    @property
    def due(self) -> float:
        return min(due for name, due in self._due.items() if name not in self.handed_out)

    def wake(self, chore: str, seconds: float = 0.0) -> None:
        paused_until, _ = self._errors.get(chore, (0.0, ""))
        self._due[chore] = min(self._due[chore], max(time.monotonic() + seconds, paused_until))

    def run_due(self, context: ChoreContext) -> Iterator[ChoreResult]:
        """Run the chores that are due. An outage ends the turn; another error stops no chore."""
        for name, chore in CHORES.items():
            if self._take(name):
                try:
                    result = chore(context)
                except Error as error:
                    if is_outage(error) or is_unmigrated(error):
                        self.wake(name)
                        raise
                    result = ChoreResult(error=traceback.format_exc())
                self.finished(name, result)
                yield result

    def hand_out(self) -> list[str]:
        """Return the chores that the project process should start now."""
        names = [n for n in PROJECT_CHORES if n not in self.handed_out and self._take(n)]
        self.handed_out.update(names)
        return names

    def take_back(self) -> None:
        """The project process has died, so its chores are due again."""
        while self.handed_out:
            self.wake(self.handed_out.pop())

    def finished(self, name: str, result: ChoreResult) -> None:
        self.handed_out.discard(name)
        _, last_error = self._errors.pop(name, (0.0, ""))
        if result.error:
            if result.error != last_error:
                text = "The chore %r failed, and will be tried again.\n%s"
                logs.logger.error(text, name, result.error.rstrip())
            self._errors[name] = time.monotonic() + _PAUSE_AFTER_ERROR, result.error
            self._due[name] = time.monotonic() + _PAUSE_AFTER_ERROR
        for other, seconds in result.wake.items():
            self.wake(other, seconds)
        if result.again_in is not None:
            self.wake(name, result.again_in)

    def _take(self, name: str) -> bool:
        if is_due := self._due[name] <= time.monotonic():
            self._due[name] = math.inf
        return is_due

"""Stopping the jobs that must not overlap their successors, when their leases were not renewed.

It has a thread of its own, since the coordinator's loop may be waiting for a silent database.
"""

import math
import threading
import time
from collections.abc import Mapping, Sequence

from django.db import connections

from django_leasejobs import conf
from django_leasejobs.db.connections import is_postgres
from django_leasejobs.store.claim import Lease
from django_leasejobs.worker import protocol
from django_leasejobs.worker.stop_times import notice

from .supervisor import Supervisor

_TICK = 0.05
# Even after a freeze a job has this long to stop, and its worker to renew, before the kill.
_LEAST_NOTICE = 0.2


class OverlapGuard:
    """It only reads `runners` and `safe_until`, which the loop goes on changing."""

    def __init__(
        self, runners: Sequence[Supervisor], safe_until: Mapping[Lease, float], lease: float
    ) -> None:
        self._runners, self._safe_until, self._lease = runners, safe_until, lease
        # Whatever keeps a worker from renewing on SQLite keeps the others from taking over too.
        self._can_be_cut_off = is_postgres(connections[conf.alias()])
        self._asked_at: dict[Lease, float] = {}
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="overlap-guard", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _run(self) -> None:
        wait = _TICK
        while not self._closed.wait(wait):
            if self._has_cause_to_look():
                asked_at: dict[Lease, float] = {}
                for runner in list(self._runners):
                    asked_at |= self._guard(runner)
                self._asked_at = asked_at
            wait = _TICK if self._asked_at or self._safe_until else notice(self._lease) / 2

    def _has_cause_to_look(self) -> bool:
        """A runner may hold thousands of jobs, so it is searched only when one may have to stop."""
        if lost := [runner for runner in list(self._runners) if runner.jobs.has_lost_job]:
            for runner in lost:
                runner.jobs.has_lost_job = False
            return True
        first_end = min(list(self._safe_until.values()), default=math.inf)
        return bool(self._asked_at) or time.monotonic() >= first_end - notice(self._lease)

    def _end_of(self, lease: Lease) -> float:
        end = self._safe_until.get(lease)
        if end is None:  # The lease has gone to another worker.
            return -math.inf
        return end if self._can_be_cut_off else math.inf

    def _guard(self, runner: Supervisor) -> dict[Lease, float]:
        """Return the runner's jobs that have been asked to stop, each with when."""
        now, asked_at = time.monotonic(), {}
        ends = {c.lease: self._end_of(c.lease) for c in runner.jobs.claims() if c.must_not_overlap}
        for lease, end in ends.items():
            if now >= end - notice(self._lease):
                if lease not in self._asked_at:
                    runner.process.send(protocol.STOP, lease, "lost")
                asked_at[lease] = self._asked_at.get(lease, now)
        overdue = {
            lease
            for lease, at in asked_at.items()
            if now >= max(ends[lease] - _TICK, at + _LEAST_NOTICE)
        }
        if overdue and overdue & runner.jobs.running_now():
            runner.end_for_expiry()
        return asked_at | dict.fromkeys(overdue, math.inf)  # Those have stopped, so look no more.

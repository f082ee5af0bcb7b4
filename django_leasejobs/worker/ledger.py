"""The leases that a worker holds, and what it has yet to write about them.

Nothing leaves the ledger before the database has answered, so an outage only delays it.
"""

import logging
import math
import time
from collections.abc import Callable, Collection, Iterable
from typing import Any

from django.db import DataError
from django.dispatch import Signal

from django_leasejobs import signals
from django_leasejobs.core import logs
from django_leasejobs.core.running_job import StopReason
from django_leasejobs.db import database
from django_leasejobs.store import finish, leases, notify
from django_leasejobs.store.claim import Claim, ClaimingWorker, Lease
from django_leasejobs.store.finish import Error, Setback

from . import blame, telling
from .announcer import Announcer
from .courier import Courier
from .notes import Notes
from .tally import Tally

# How soon to try again on a row that someone has locked.
RETRY_LOCKED = 0.1
_BATCH = 2000


class Ledger:
    def __init__(self, claimant: ClaimingWorker) -> None:
        self.held: dict[Lease, Claim] = {}
        # Held or once held, and to be stopped as soon as they are seen running.
        self.to_stop: dict[Lease, StopReason] = {}
        # Until this monotonic time, no lease that is held can have expired.
        self.valid_until = math.inf
        # When there is next something to write.
        self.due = math.inf
        self.tally = Tally(claimant.name)
        self._claimant = claimant
        self._successes: dict[Lease, tuple[finish.Result, float]] = {}
        self._with_courier: list[finish.Result] = []
        self._setbacks: dict[Lease, tuple[Setback, float]] = {}
        self._notes = Notes()
        self._announcer = Announcer()
        # What the coordinator connects.
        self.courier: Courier | None = None
        self.on_stop: Callable[[Lease, StopReason], object] = lambda lease, reason: None
        self.on_saved: Callable[[Lease], object] = lambda lease: None
        self.on_waiting: Callable[[str, str, str | None], object] = lambda state, queue, key: None

    # What the runners report.

    def hold(self, claims: list[Claim]) -> None:
        self.held.update({claim[2:4]: claim for claim in claims})

    def started(self, claim: Claim) -> None:
        if blame.options_of(claim).rate:
            self._notes.starts.add(claim.lease)
            self.due = 0.0

    def progressed(self, lease: Lease, done: int, total: int | None) -> None:
        self._notes.progress[lease] = done, total
        self.due = 0.0

    def checkpointed(self, lease: Lease, text: str) -> None:
        self._notes.checkpoints[lease] = text
        self.due = 0.0

    def succeeded(self, claim: Claim, result: str | None, seconds: float, *, stored: bool) -> None:
        lease, self.due = claim[2:4], 0.0
        if lease not in self.held:
            self.to_stop.pop(lease, None)
        elif stored:
            self.tally.ran(self._release(lease), "done", seconds)
        else:
            self._successes[lease] = (*lease, result), seconds

    def set_back(self, claim: Claim, setback: Setback, seconds: float = 0.0) -> None:
        self.due = 0.0
        if setback.error and not setback.error.worker:
            setback = setback._replace(error=setback.error._replace(worker=self._claimant.name))
        if setback.declined and setback.declined not in self._claimant.declined_shapes:
            self._claimant.declined_shapes.add(setback.declined)
            logs.logger.warning("Leaving %s for a worker whose code takes it.", setback.declined)
        if claim.limit_key and not setback.started:
            self._notes.non_starts.add(claim.lease)
        if claim.lease in self.held:
            self._setbacks[claim.lease] = setback, seconds
        else:
            self.to_stop.pop(claim.lease, None)

    def interrupted(
        self, claim: Claim, setback: Setback, seconds: float = 0.0, error: Exception | None = None
    ) -> None:
        """The job's process is gone, so it could neither tell anyone nor end its transaction."""
        if error is not None:
            telling.log_failure(claim, blame.options_of(claim), setback, error)
            self._announce(signals.job_failed, claim, exception=error)
        self._notes.left_open.add(claim.lease)
        self.set_back(claim, setback, seconds)

    # What goes to the database.

    def renew(self) -> bool:
        """Return False if a locked row kept a lease from being renewed."""
        began, complete = time.monotonic(), True
        if self.held:
            renewed = leases.renew(self.held, self._claimant.lease)
            for lease in [lease for lease, cancel in renewed.items() if cancel]:
                self._stop(lease, "cancel")
            # An outcome that is on its way finds out for itself.
            passed_over = (
                self.held.keys() - renewed - self._successes.keys() - self._setbacks.keys()
            )
            for lease, standing in leases.statuses(passed_over).items():
                complete = complete and standing != "held"
                if standing == "lost":
                    self._lose(lease)
                    self._stop(lease, "lost")
        self.valid_until = began + self._claimant.lease
        return complete

    def record(self) -> None:
        """Write what there is. A job's checkpoint and progress go before its outcome."""
        self._notes.write(self._checkpoint_settled)
        courier = self.courier
        if courier and self._with_courier:
            rows, self._with_courier = self._with_courier, []
            self._settle_successes(rows, stored := courier.receipt())
            if stored < len(rows):
                courier = None
        for batch in _batches(self._successes):
            rows = [self._successes[lease][0] for lease in batch]
            if courier and not self._with_courier and courier.take(rows):
                self._with_courier = rows
            else:
                self._record_successes(rows)
        for batch in _batches(self._setbacks):
            self._record_setbacks(batch)
        locked = self._successes or self._setbacks or self._notes.checkpoints
        self.due = time.monotonic() + RETRY_LOCKED if locked else math.inf
        if self._with_courier:
            self.due = 0.0

    def _checkpoint_settled(self, lease: Lease, lost: bool) -> None:
        if lost:
            self._stop(lease, "lost")
        self.on_saved(lease)

    def _record_successes(self, rows: list[finish.Result]) -> None:
        try:
            self._settle_successes(rows, finish.succeed(rows))
        except DataError:
            # A database that is not UTF-8 refuses some characters.
            if len(rows) > 1:
                for row in rows:
                    self._record_successes([row])
            elif rows[0][2] is not None:
                logs.log_job(self.held[rows[0][:2]], logging.WARNING, "is done without its result")
                self._record_successes([(*rows[0][:2], None)])
            else:
                raise

    def _settle_successes(self, rows: list[finish.Result], stored: int) -> None:
        ended: Iterable[Lease] = [row[:2] for row in rows]
        if stored < len(rows):
            ended = self._settle_refused(set(ended), self._successes)
        for lease in ended:
            self.tally.ran(self._release(lease), "done", self._successes.pop(lease)[1])

    def _record_setbacks(self, batch: list[Lease]) -> None:
        rows = [(self.held[lease].name, self._setbacks[lease][0]) for lease in batch]
        try:
            stored = finish.set_back(rows)
        except DataError:
            # A database that is not UTF-8 refuses some characters.
            stored = finish.set_back([(name, _in_ascii(setback)) for name, setback in rows])
        earlier = self._settle_refused(set(batch).difference(stored), self._setbacks)
        for lease in (*stored, *earlier):
            state = stored[lease][0] if lease in stored else earlier[lease]
            self._count(self._release(lease), state, *self._setbacks.pop(lease))
        for state, queue in set(stored.values()):
            self.on_waiting(state, queue, None)
        notify.waiting(database(), stored.values())

    def _count(self, claim: Claim, state: str, setback: Setback, seconds: float) -> None:
        if state == "done":  # Its own transaction had committed before its runner died.
            self.tally.ran(claim, "done", seconds)
        elif setback.counted and seconds:
            self.tally.ran(claim, "failed", seconds)
        elif setback.counted:
            self.tally.count(claim, "failed")
        if state == "dead" and setback.error:
            self.tally.count(claim, "dead")
            self._announce(signals.job_dead_lettered, claim, error=setback.error.message)

    def _settle_refused(self, refused: set[Lease], pending: dict[Lease, Any]) -> dict[Lease, str]:
        """Drop outcomes whose lease is lost. Return the state of jobs that have ended."""
        standings = leases.statuses(refused)
        for lease, standing in standings.items():
            if standing == "lost":
                del pending[lease]
                self._lose(lease)
        return {lease: state for lease, state in standings.items() if state not in {"held", "lost"}}

    def _release(self, lease: Lease) -> Claim:
        claim = self.held.pop(lease)
        if self.to_stop:
            self.to_stop.pop(lease, None)
        if claim.limit_key:
            self.on_waiting("blocked", claim.queue, claim.limit_key)
        return claim

    def _lose(self, lease: Lease) -> None:
        claim = self._release(lease)
        logs.log_job(claim, logging.WARNING, "has lost its lease, so this attempt will not count")
        self.tally.count(claim, "lost")
        self._announce(signals.lease_lost, claim)

    def _stop(self, lease: Lease, reason: StopReason) -> None:
        self.to_stop[lease] = reason
        self.on_stop(lease, reason)

    def _announce(self, signal: Signal, claim: Claim, **details: object) -> None:
        self._announcer.announce(signal, claim, **details)

    def close(self) -> None:
        self._announcer.close()


def _batches(pending: Collection[Lease]) -> list[list[Lease]]:
    waiting = list(pending)
    return [waiting[start : start + _BATCH] for start in range(0, len(waiting), _BATCH)]


def _in_ascii(setback: Setback) -> Setback:
    if setback.error is None:
        return setback
    texts = (text.encode("ascii", "backslashreplace").decode() for text in setback.error)
    return setback._replace(error=Error(*texts))

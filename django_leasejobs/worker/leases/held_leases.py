"""The leases that a worker holds: renewing them, and writing their outcomes.

Nothing is forgotten before the database has answered, so an outage only delays a write.
"""

import logging
import math
import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import DataError

from django_leasejobs.core import logs
from django_leasejobs.core.options import Options
from django_leasejobs.core.running_job import StopReason
from django_leasejobs.db import database
from django_leasejobs.execution.error_details import in_ascii
from django_leasejobs.store import finish, leases, notify
from django_leasejobs.store.claim import Claim, ClaimingWorker, Lease
from django_leasejobs.store.outcomes import (
    Failed,
    Outcome,
    Released,
    Retrying,
    Succeeded,
    Unsuccessful,
)

from .job_updates import JobUpdates
from .success_writer import SuccessWriter
from .totals import Totals

# How soon to try again on a row that someone has locked.
RETRY_LOCKED = 0.1
_BATCH = 2000


@dataclass
class News:
    """What renewing and writing have found out, for the coordinator to pass on."""

    to_stop: dict[Lease, StopReason] = field(default_factory=dict)
    # Jobs whose checkpoint is stored, or never will be. Their handlers wait to hear that.
    checkpointed: list[Lease] = field(default_factory=list)
    # Where a claim may now find a job: the state, the queue, and any limit with a free slot.
    claimable: set[tuple[str, str, str | None]] = field(default_factory=set)
    # Signals to send: the name, the job and the signal's other arguments.
    signals: list[tuple[str, Claim, dict[str, str]]] = field(default_factory=list)
    # Failures that the job's own process could not report.
    failures: list[tuple[Claim, Options, Failed, Exception]] = field(default_factory=list)


class HeldLeases:
    def __init__(
        self,
        worker: ClaimingWorker,
        success_writer: SuccessWriter | None = None,
    ) -> None:
        self.claims: dict[Lease, Claim] = {}
        # Until this monotonic time, no lease that is held can have expired.
        self.valid_until = math.inf
        # When there is next something to write.
        self.due = math.inf
        self.totals = Totals(worker.name)
        self._worker, self._success_writer = worker, success_writer
        # Outcomes that are not written yet, each with the seconds that its attempt took.
        self._successes: dict[Lease, tuple[str | None, float]] = {}
        self._others: dict[Lease, tuple[Unsuccessful, float]] = {}
        self._in_background: list[Lease] = []
        self._updates = JobUpdates()
        self._news = News()

    # What comes in. None of it touches the database.

    def add(self, claims: list[Claim]) -> None:
        self.claims.update({claim.lease: claim for claim in claims})

    def started(self, claim: Claim, options: Options) -> None:
        if options.rate:
            self._updates.started.add(claim.lease)
            self.due = 0.0

    def progressed(self, lease: Lease, done: int, total: int | None) -> None:
        self._updates.progress[lease] = done, total
        self.due = 0.0

    def checkpointed(self, lease: Lease, text: str) -> None:
        self._updates.checkpoints[lease] = text
        self.due = 0.0

    def finished(self, claim: Claim, outcome: Outcome, seconds: float = 0.0) -> None:
        lease, self.due = claim.lease, 0.0
        if isinstance(outcome, Succeeded):
            if lease in self.claims and outcome.stored:
                self.totals.add_run(self._remove(lease), "done", seconds)
            elif lease in self.claims:
                self._successes[lease] = outcome.result, seconds
            return
        if isinstance(outcome, Released):
            if outcome.declined and outcome.declined not in self._worker.declined_shapes:
                self._worker.declined_shapes.add(outcome.declined)
                logs.logger.warning(
                    "Leaving %s for a worker whose code takes it.", outcome.declined
                )
            if claim.limit_key and not outcome.started:
                self._updates.not_started.add(lease)
        elif not outcome.error.worker:
            outcome = replace(outcome, error=outcome.error._replace(worker=self._worker.name))
        if lease in self.claims:
            self._others[lease] = outcome, seconds

    def avoid_handler(self, name: str) -> None:
        """Claim no more jobs of a handler that this worker's code lacks."""
        if name not in self._worker.unknown_names:
            self._worker.unknown_names.add(name)
            text = "Leaving jobs of %r for a worker that knows it. Is it in a jobs.py?"
            logs.logger.warning(text, name)

    def release_unstarted(self, claim: Claim) -> None:
        self.finished(claim, Released(started=False))

    def interrupted(
        self,
        claim: Claim,
        options: Options,
        outcome: Unsuccessful,
        error: Exception | None,
        seconds: float = 0.0,
    ) -> None:
        """The job's process is gone, so it could neither report nor end its transaction."""
        if error is not None and not isinstance(outcome, Released):
            self._news.failures.append((claim, options, outcome, error))
        self._updates.left_open.add(claim.lease)
        self.finished(claim, outcome, seconds)

    def change_retry_delay(self, lease: Lease, delay: float) -> None:
        """A backoff function has answered, after the retry was decided with the default delay."""
        outcome, seconds = self._others.get(lease, (None, 0.0))
        if isinstance(outcome, Retrying):
            self._others[lease] = replace(outcome, delay=delay), seconds
        else:
            self._updates.retry_delays[lease], self.due = delay, 0.0
            self._news.claimable.add(("scheduled", "", None))

    # What goes out.

    def take_news(self) -> News:
        news, self._news = self._news, News()
        return news

    def renew(self) -> bool:
        """Extend every lease. Return False if a locked row kept one from being renewed."""
        began, statuses = time.monotonic(), {}
        if self.claims:
            renewed = leases.renew(self.claims, self._worker.lease)
            self._news.to_stop |= {lease: "cancel" for lease, cancel in renewed.items() if cancel}
            # A job with an outcome is left out: writing the outcome will show if its lease is lost.
            missed = self.claims.keys() - renewed - self._successes.keys() - self._others.keys()
            statuses = leases.statuses(missed)
        for lease in [lease for lease, status in statuses.items() if status == "lost"]:
            self._lose(lease)
            self._news.to_stop[lease] = "lost"
        self.valid_until = began + self._worker.lease
        return "held" not in statuses.values()

    def write(self) -> None:
        """Write what has come in. A job's checkpoint and progress go before its outcome."""
        for lease, lost in self._updates.write().items():
            self._news.checkpointed.append(lease)
            if lost:
                self._news.to_stop[lease] = "lost"
        writer = self._success_writer
        if writer and self._in_background:
            batch, self._in_background, stored = self._in_background, [], writer.wait()
            self._forget_successes(batch, stored)
            writer = writer if stored == len(batch) else None
        for batch in _batches(self._successes):
            if writer and not self._in_background and writer.start(self._success_rows(batch)):
                self._in_background = batch
            else:
                self._write_successes(batch)
        for batch in _batches(self._others):
            self._write_others(batch)
        locked = self._successes or self._others or self._updates.checkpoints
        self.due = time.monotonic() + RETRY_LOCKED if locked else math.inf
        if self._in_background:
            self.due = 0.0

    def _success_rows(self, batch: list[Lease]) -> list[finish.Result]:
        return [(*lease, result) for lease in batch for result, _ in [self._successes[lease]]]

    def _write_successes(self, batch: list[Lease]) -> None:
        try:
            self._forget_successes(batch, finish.succeed(self._success_rows(batch)))
        except DataError:  # A database that is not UTF-8 refuses some characters.
            if len(batch) == 1:
                [lease] = batch
                result, seconds = self._successes[lease]
                if result is None:
                    raise
                logs.log_job(self.claims[lease], logging.WARNING, "is done without its result")
                self._successes[lease] = None, seconds
            for lease in batch:
                self._write_successes([lease])

    def _forget_successes(self, batch: list[Lease], stored: int) -> None:
        for lease in batch if stored == len(batch) else self._ended(batch, self._successes):
            _, seconds = self._successes.pop(lease)
            self.totals.add_run(self._remove(lease), "done", seconds)

    def _write_others(self, batch: list[Lease]) -> None:
        rows = [(self.claims[lease], self._others[lease][0]) for lease in batch]
        try:
            stored = finish.record(rows)
        except DataError:  # A database that is not UTF-8 refuses some characters.
            stored = finish.record([(claim, in_ascii(outcome)) for claim, outcome in rows])
        states = {lease: state for lease, (state, _) in stored.items()}
        states |= self._ended(set(batch) - stored.keys(), self._others)
        for lease, state in states.items():
            claim, (outcome, seconds) = self._remove(lease), self._others.pop(lease)
            self.totals.add_outcome(claim, state, outcome, seconds)
            if state == "dead" and not isinstance(outcome, Released):
                details = {"error": outcome.error.message}
                self._news.signals.append(("job_dead_lettered", claim, details))
        self._news.claimable |= {(state, queue, None) for state, queue in stored.values()}
        notify.waiting(database(), stored.values())

    def _ended(self, written: Collection[Lease], pending: dict[Lease, Any]) -> dict[Lease, str]:
        """After a write that changed too few rows, return the state of each job that has ended.

        An outcome whose lease is lost is dropped. One whose row was only locked stays `pending`.
        """
        statuses = leases.statuses(written)
        for lease, status in statuses.items():
            if status == "lost":
                del pending[lease]
                self._lose(lease)
        return {lease: state for lease, state in statuses.items() if state not in {"held", "lost"}}

    def _remove(self, lease: Lease) -> Claim:
        claim = self.claims.pop(lease)
        if claim.limit_key:
            self._news.claimable.add(("blocked", claim.queue, claim.limit_key))
        return claim

    def _lose(self, lease: Lease) -> None:
        claim = self._remove(lease)
        logs.log_job(claim, logging.WARNING, "has lost its lease, so this attempt will not count")
        self.totals.add(claim, "lost")
        self._news.signals.append(("lease_lost", claim, {}))


def _batches(pending: Collection[Lease]) -> list[list[Lease]]:
    waiting = list(pending)
    return [waiting[start : start + _BATCH] for start in range(0, len(waiting), _BATCH)]

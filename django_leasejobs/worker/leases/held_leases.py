"""The leases that a worker holds: renewing them, and writing their outcomes.

Nothing is forgotten before the database has answered, so an outage only delays a write.
"""

import logging
import math
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from django.db import Error

from django_leasejobs.core import logs
from django_leasejobs.core.options import Options
from django_leasejobs.core.running_job import StopReason
from django_leasejobs.store import finish, leases, on_dead
from django_leasejobs.store.claim import Claim, ClaimingWorker, Lease, lease_of
from django_leasejobs.store.outcomes import (
    NO_RESULT,
    Dead,
    Failed,
    Outcome,
    Released,
    Succeeded,
    Unsuccessful,
)
from django_leasejobs.store.refusals import write_accepted

from .job_updates import JobUpdates
from .outcome_writer import OutcomeWriter
from .pending import size_of
from .refusal_reports import RefusalReports
from .success_writer import SuccessWriter
from .totals import Totals

# How soon to try again on a row that someone has locked.
RETRY_LOCKED = 0.1
_MAX_HANDED_OVER = 16


@dataclass
class News:
    """What renewing and writing have found out, for the coordinator to pass on."""

    to_stop: dict[Lease, StopReason] = field(default_factory=dict)
    # Jobs whose checkpoint is stored or never will be, each with any refusal. Their handlers wait.
    checkpointed: dict[Lease, str | None] = field(default_factory=dict)
    # Where a claim may now find a job: the state, the queue, and any limit with a free slot.
    claimable: set[tuple[str, str, str | None]] = field(default_factory=set)
    # Signals to send: the name, the job and the signal's other arguments.
    signals: list[tuple[str, Claim, dict[str, str]]] = field(default_factory=list)
    # Failures that the job's own process could not report.
    failures: list[tuple[Claim, Options, Failed, Exception]] = field(default_factory=list)


def _freed_by(claim: Claim) -> list[tuple[str, str, str | None]]:
    """The entries of `News.claimable` for the limit and the line that a job holds."""
    places = ("blocked", claim.queue, claim.limit_key), ("line", "", claim.line)
    return [(kind, queue, key) for kind, queue, key in places if key]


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
        self.refusals = RefusalReports(worker)
        # For each job that must not overlap its successor, the monotonic time when it must stop.
        self.safe_until: dict[Lease, float] = {}
        self._worker = worker
        self._outcomes = OutcomeWriter(
            self.claims, self._ended, self._done, self.refusals, success_writer
        )
        self._updates = JobUpdates()
        self._news = News()
        # Jobs that have died, and whose `on_dead` job has not been announced.
        self._died: list[int] = []

    # What comes in. None of it touches the database.

    def add(self, claims: list[Claim], valid_until: float = math.inf) -> None:
        self.claims.update(zip(map(lease_of, claims), claims, strict=True))
        self.safe_until.update({c.lease: valid_until for c in claims if c.must_not_overlap})

    def started(self, claim: Claim, options: Options) -> None:
        if options.rate:
            self._updates.started.add(claim.lease)
            self.due = 0.0

    def progressed(self, lease: Lease, done: int, total: int | None) -> None:
        self._updates.progress[lease] = done, total
        self.due = 0.0

    def checkpointed(self, lease: Lease, text: str) -> None:
        self._updates.checkpoints.put(lease, text, size_of(text))
        self.due = 0.0

    def succeeded(self, seconds: dict[Lease, float]) -> None:
        """Tuning: `finished` for jobs without a result, given the seconds that each took."""
        claims, self.due = self.claims, 0.0
        self._outcomes.add_plain({k: (NO_RESULT, v) for k, v in seconds.items() if k in claims})

    def finished(self, claim: Claim, outcome: Outcome, seconds: float = 0.0) -> None:
        lease, self.due = claim.lease, 0.0
        if outcome is NO_RESULT and lease in self.claims:
            self._outcomes.add_plain({lease: (NO_RESULT, seconds)})
            return
        if isinstance(outcome, Succeeded):
            if outcome.log_lines and lease in self.claims:
                self._updates.logs.put(lease, outcome.log_lines, size_of(outcome.log_lines))
                outcome = replace(outcome, log_lines="")
            if lease in self.claims and outcome.stored:
                self.totals.add_run(self._remove(lease), "done", seconds)
            elif lease in self.claims:
                self._outcomes.add(lease, outcome, seconds)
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
            self._outcomes.add(lease, outcome, seconds)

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
        if not self._outcomes.change_retry_delay(lease, delay):
            self._updates.retry_delays[lease], self.due = delay, 0.0
            self._news.claimable.add(("scheduled", "", None))

    # What goes out.

    def take_news(self) -> News:
        news, self._news = self._news, News()
        return news

    def renew(self) -> bool:
        """Extend every lease. Return False if a locked row kept one from being renewed."""
        began, seconds = time.monotonic(), self._worker.lease
        renewed: dict[Lease, bool] = {}

        def renew(some: Sequence[Lease]) -> None:
            renewed.update(leases.renew(some, seconds))

        refused = write_accepted(list(self.claims), renew)
        self.safe_until.update(dict.fromkeys(self.safe_until.keys() & renewed, began + seconds))
        self._news.to_stop |= {lease: "cancel" for lease, cancel in renewed.items() if cancel}
        for lease, error in refused.items():
            self._refused(lease, "renewal", error)
        # A job with an outcome is left out: writing the outcome will show if its lease is lost.
        missed = self.claims.keys() - renewed - refused.keys() - self._outcomes.leases()
        statuses = leases.statuses(missed)
        for lease, status in statuses.items():
            if status == "lost":
                self._lose(lease)
                self._news.to_stop[lease] = "lost"
            elif lease in self.safe_until:  # No one can take over a locked row either.
                self.safe_until[lease] = max(self.safe_until[lease], began + seconds / 2)
        self.valid_until = began + seconds
        return "held" not in statuses.values()

    def write(self, between: Callable[[], object] = lambda: None) -> None:
        """Write what has come in. A job's checkpoint and progress go before its outcome.

        A backlog takes many statements, so `between` gets a chance to renew after each.
        """
        self._updates.write(self._refused)
        for lease, lost, error in self._updates.write_checkpoints():
            refusal = self.refusals.details("checkpoint", error).message if error else None
            self._news.checkpointed[lease] = refusal
            if lost:
                self._news.to_stop[lease] = "lost"
            if error:
                self._refused(lease, "checkpoint", error)
            between()
        while self._outcomes.write(between):
            pass
        self._announce_on_dead_jobs()
        locked = self._outcomes or self._updates.checkpoints
        self.due = time.monotonic() + RETRY_LOCKED if locked else math.inf
        if self._outcomes.in_background:
            self.due = 0.0

    def to_hand_over(self) -> list[finish.Result]:
        """The few successes that wait, if a limit or a line waits for them: see `hand_over`."""
        updates = self._updates
        if not self.safe_until or updates.progress or updates.checkpoints or updates.logs:
            return []
        results = self._outcomes.few_successes(_MAX_HANDED_OVER)
        frees = (_freed_by(self.claims[job_id, token]) for job_id, token, _ in results)
        return results if any(frees) else []

    def handed_over(self, results: list[finish.Result], stored: int, claims: list[Claim]) -> None:
        """These successes were sent with the claim of those jobs, which took what they freed."""
        self._outcomes.stored_elsewhere(results, stored)
        if stored == len(results):
            self._news.claimable.difference_update(*map(_freed_by, claims))

    def set_aside_refused(self) -> bool:
        """Deal with the jobs that could not be claimed or moved. Return whether there were any."""
        any_refused = bool(self.refusals.jobs.new)
        for claim, message in self.refusals.set_aside_new():
            self.totals.add(claim, "dead")
            self._dead_lettered(claim, message)
        self._announce_on_dead_jobs()
        return any_refused

    def _dead_lettered(self, claim: Claim, message: str) -> None:
        self._news.signals.append(("job_dead_lettered", claim, {"error": message}))
        if claim.has_on_dead:
            self._died.append(claim.id)

    def _announce_on_dead_jobs(self) -> None:
        for job in on_dead.enqueued_for(self._died) if self._died else ():
            self._news.signals.append(("job_enqueued", job._replace(attempt=0), {}))
            self._news.claimable.add(("blocked" if job.limit_key else "ready", job.queue, None))
        self._died.clear()

    def _refused(self, lease: Lease, what: str, error: Error) -> None:
        if claim := self.claims.get(lease):
            self.refusals.report(claim, what, error)

    def _ended(self, lease: Lease, state: str, outcome: Outcome, seconds: float) -> None:
        if state == "lost":
            self._lose(lease)
            return
        claim = self._remove(lease)
        if state == "refused":
            return
        if isinstance(outcome, Succeeded):
            self.totals.add_run(claim, "done", seconds)
            return
        self.totals.add_outcome(claim, state, outcome, seconds)
        self._news.claimable.add((state, claim.queue, None))
        if state == "blocked" and not claim.limit_key:
            self._news.claimable.add(("fair", claim.queue, None))
        if state == "dead" and isinstance(outcome, Dead):
            self._dead_lettered(claim, outcome.error.message)

    def _done(self, done: Collection[Lease], seconds: list[float]) -> None:
        needs_care = self.safe_until or self.refusals.any_reported
        self.totals.add_runs(map(self._remove if needs_care else self.claims.pop, done), seconds)

    def _remove(self, lease: Lease) -> Claim:
        claim = self.claims.pop(lease)
        self.safe_until.pop(lease, None)
        self.refusals.forget(lease)
        if claim.limit_key or claim.line:
            self._news.claimable.update(_freed_by(claim))
        return claim

    def _lose(self, lease: Lease) -> None:
        claim = self._remove(lease)
        logs.log_job(claim, logging.WARNING, "has lost its lease, so this attempt will not count")
        self.totals.add(claim, "lost")
        self._news.signals.append(("lease_lost", claim, {}))

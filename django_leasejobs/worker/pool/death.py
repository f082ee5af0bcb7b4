"""What a runner's end means for each of the jobs that it was running."""

import logging
import time
from collections.abc import Collection, Mapping
from typing import Literal

from django_leasejobs.core import logs
from django_leasejobs.exceptions import JobLost
from django_leasejobs.execution import blame
from django_leasejobs.execution.error_details import details_of, timeout_error
from django_leasejobs.store.claim import Lease
from django_leasejobs.store.outcomes import ErrorDetails, Released, Unsuccessful
from django_leasejobs.worker.leases.held_leases import HeldLeases

from .blocked_loop import BlockedLoop
from .process import RunnerProcess
from .started_job import StartedJob

# Why the coordinator ended a runner: it had no work left, a job would not stop, its loop was
# blocked, time was up, or a job that must not overlap its successor was about to outlast its lease.
EndReason = Literal["empty", "stuck", "blocked", "shutdown", "expiry"]

Verdict = tuple[Unsuccessful, Exception | None]


class Death:
    """With no `ended_for`, the runner crashed. `on_loop` are the jobs that had no thread."""

    def __init__(
        self,
        process: RunnerProcess,
        ended_for: EndReason | None,
        running: Mapping[Lease, StartedJob],
        on_loop: Collection[Lease],
        blocked: BlockedLoop | None,
    ) -> None:
        self._process, self._ended_for, self._on_loop = process, ended_for, on_loop
        self._blocked = blocked if ended_for in {"stuck", "blocked"} else None
        self._alone = len(running) == 1
        self._crowd = sum(lease in on_loop for lease in running)
        # Jobs that were asked to stop while something held the GIL, which may be any job.
        self._unanswered = sum(
            bool(j.stop_reason) and not j.stop_answered for j in running.values()
        )

    def record(self, job: StartedJob, leases: HeldLeases) -> None:
        outcome, error = self.verdict(job)
        if error is None:
            logs.log_job(job.claim, logging.WARNING, f"was interrupted, since {self._why(job)}")
        leases.interrupted(job.claim, job.options, outcome, error, time.monotonic() - job.began)

    def verdict(self, job: StartedJob) -> Verdict:
        """The outcome, and the error to report."""
        if self._was_held_up(job):
            return Released(started=True), None
        if job.stop_reason == "timeout":
            return self._timed_out(job)
        if job.stop_reason or self._ended_for in {"shutdown", "expiry"}:
            return Released(started=True), None
        return self._ended_for_another(job) if self._ended_for else self._crashed(job)

    def _was_held_up(self, job: StartedJob) -> bool:
        lease, blocked = job.claim.lease, self._blocked
        if blocked is None or blocked.by in {None, lease}:
            return False
        return lease in blocked.on_loop or lease in self._on_loop

    def _timed_out(self, job: StartedJob) -> Verdict:
        timeout = timeout_error(job.options)
        details = _details(job, timeout, "timeout", self._stack(job))
        blocked, lease = self._blocked, job.claim.lease
        may_be_held_up = blocked and blocked.by is None and lease in blocked.on_loop
        own = self._alone or (job.stop_answered and not may_be_held_up)
        if not own and self._in_crowd(job) and (may_be_held_up or self._unanswered > blame.FEW):
            return blame.lost_in_crowd(job.claim, details), timeout
        return blame.killed_for_timeout(job.claim, job.options, details, own=own), timeout

    def _ended_for_another(self, job: StartedJob) -> Verdict:
        blocked = self._blocked
        if blocked and blocked.by == job.claim.lease:
            error = JobLost("Its runner was ended because it blocked the event loop.")
            return blame.killed_for_neighbour(_details(job, error, "lost", self._stack(job))), error
        why = "its event loop was blocked" if blocked else "another job there would not stop"
        error = JobLost(f"Its runner was ended because {why}.")
        details = _details(job, error, "lost")
        if not self._in_crowd(job):
            return blame.killed_for_neighbour(details), error
        if blocked or self._unanswered:
            return blame.lost_in_crowd(job.claim, details), error
        return blame.killed_in_crowd(details), error

    def _crashed(self, job: StartedJob) -> Verdict:
        error = JobLost(f"Its runner {self._process.how_it_ended()}.")
        if self._in_crowd(job):
            return blame.lost_in_crowd(job.claim, _details(job, error, "lost")), error
        details = _details(job, error, "lost", self._stack(job))
        return blame.lost(job.claim, job.options, details, seen_alone=self._alone), error

    def _in_crowd(self, job: StartedJob) -> bool:
        return self._crowd > blame.FEW and job.claim.lease in self._on_loop

    def _stack(self, job: StartedJob) -> str:
        if not (job.threads or self._alone):
            return ""
        return self._process.stack(job.threads, alone=self._alone)

    def _why(self, job: StartedJob) -> str:
        if self._was_held_up(job):
            return "another job blocked the event loop"
        if self._ended_for == "expiry":
            return "a limited or ordered job in its runner had to stop with its lease"
        return "it did not stop when asked" if job.stop_reason else "the worker is stopping"


def _details(job: StartedJob, error: Exception, kind: str, stack: str = "") -> ErrorDetails:
    return details_of(error, kind, stack)._replace(log_lines=job.log_lines)

"""A job that a runner has started, and its outcome if the runner ends before the job does."""

import math
from dataclasses import dataclass
from typing import Literal

from django_leasejobs.core.options import Options
from django_leasejobs.core.running_job import StopReason
from django_leasejobs.exceptions import JobLost
from django_leasejobs.execution import blame
from django_leasejobs.execution.error_details import details_of, timeout_error
from django_leasejobs.store.claim import Claim
from django_leasejobs.store.outcomes import ErrorDetails, Outcome, Released, Unsuccessful

from .process import RunnerProcess

# Why the coordinator ended a runner: it had no work left, a job would not stop, time was up, or a
# job that must not overlap its successor was about to outlast its lease.
EndReason = Literal["empty", "stuck", "shutdown", "expiry"]


@dataclass(slots=True)
class StartedJob:
    claim: Claim
    options: Options
    began: float
    threads: list[int]
    stop_reason: StopReason | None = None
    stop_requested_at: float = math.inf
    # Whether the runner answered the request to stop. It cannot while a handler holds the GIL.
    stop_answered: bool = False
    # Once the handler has ended: its outcome, and when to record that if the thread is still busy.
    outcome: Outcome | None = None
    record_at: float = math.inf
    log_lines: str = ""

    def outcome_of_death(
        self, process: RunnerProcess, ended_for: EndReason | None, *, alone: bool
    ) -> tuple[Unsuccessful, Exception | None]:
        """The outcome, and the error to report. With no `ended_for`, the runner crashed."""
        claim, options = self.claim, self.options
        stack = process.stack(self.threads, alone=alone)
        if self.stop_reason == "timeout":
            timeout, own = timeout_error(options), alone or self.stop_answered
            details = self._details(timeout, "timeout", stack)
            return blame.killed_for_timeout(claim, options, details, own=own), timeout
        if self.stop_reason or ended_for in {"shutdown", "expiry"}:
            return Released(started=True), None
        if ended_for:
            error = JobLost("Its runner was ended because another job there would not stop.")
            return blame.killed_for_neighbour(self._details(error, "lost")), error
        error = JobLost(f"Its runner {process.how_it_ended()}.")
        details = self._details(error, "lost", stack)
        return blame.lost(claim, options, details, seen_alone=alone), error

    def _details(self, error: Exception, kind: str, stack: str = "") -> ErrorDetails:
        return details_of(error, kind, stack)._replace(log_lines=self.log_lines)

"""A job that has started, and what to record if its runner ends under it."""

import logging
import math
import time
from dataclasses import dataclass
from typing import Literal

from django_leasejobs.core import logs
from django_leasejobs.core.running_job import StopReason
from django_leasejobs.exceptions import JobLost
from django_leasejobs.store.claim import Claim

from . import blame, errors
from .execution import overran
from .ledger import Ledger
from .process import RunnerProcess

# Why the coordinator ended a runner: it had no work left, a job would not stop, or time was up.
Ending = Literal["empty", "stuck", "shutdown"]


def escalation(grace: float) -> tuple[float, float]:
    """How long after a job was asked to stop its runner gets no more jobs, and is then ended."""
    # A little under the grace, so that the job has really stopped within it.
    end_after = max(grace - 0.5, grace / 2)
    return min(1.0, end_after), end_after


@dataclass(slots=True)
class Attempt:
    claim: Claim
    began: float
    threads: list[int]
    stop_reason: StopReason | None = None
    asked_at: float = math.inf
    # Whether the runner answered the request to stop. It cannot while a handler holds the GIL.
    answered: bool = False

    def cut_short(
        self, ledger: Ledger, process: RunnerProcess, ending: Ending | None, *, alone: bool
    ) -> None:
        """Record the end of its runner, which died by itself if there is no `ending`."""
        claim, options = self.claim, blame.options_of(self.claim)
        stack, seconds = process.stack(self.threads, alone=alone), time.monotonic() - self.began
        error: Exception
        if self.stop_reason == "timeout":
            error = overran(options.timeout)
            entry = errors.describe(error, "timeout", stack)
            setback = blame.killed_for_timeout(claim, options, entry, own=alone or self.answered)
        elif self.stop_reason or ending == "shutdown":
            why = "it did not stop when asked" if self.stop_reason else "the worker is stopping"
            logs.log_job(claim, logging.WARNING, f"was interrupted, since {why}")
            ledger.interrupted(claim, blame.interrupted(claim))
            return
        elif ending:
            error = JobLost("Its runner was ended because another job there would not stop.")
            setback = blame.killed_for_neighbour(claim, errors.describe(error, "lost"))
        else:
            error = JobLost(f"Its runner {process.fate()}.")
            entry = errors.describe(error, "lost", stack)
            setback = blame.lost(claim, options, entry, seen_alone=alone)
        ledger.interrupted(claim, setback, seconds, error)

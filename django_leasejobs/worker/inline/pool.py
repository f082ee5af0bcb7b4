"""A pool whose only runner is the main thread. It passes that thread's reports to the leases."""

import math
import time

from django_leasejobs.core import registry
from django_leasejobs.core.options import Options
from django_leasejobs.core.running_job import RunningJob, StopReason
from django_leasejobs.execution.job_source import Capacity
from django_leasejobs.store.claim import Claim, Lease
from django_leasejobs.store.outcomes import Outcome, Succeeded
from django_leasejobs.worker import protocol
from django_leasejobs.worker.leases.held_leases import HeldLeases

from .runner import Attempt, MainThreadRunner

_PROGRESS_EVERY = 0.5


class InlinePool:
    ready, broken = True, False

    def __init__(self, runner: MainThreadRunner, leases: HeldLeases) -> None:
        self.options = {name: _plain(registry.options_of(name)) for name in registry.names()}
        self._runner, self._leases = runner, leases
        self._attempt: Attempt | None = None
        self._progress_due = 0.0
        self._progress_written: object = None

    @property
    def running(self) -> int:
        return int(self._attempt is not None)

    @property
    def empty(self) -> bool:
        return self._attempt is None

    def update(self) -> float:
        while not self._runner.reports.empty():
            self._read(self._runner.reports.get())
        if self._attempt and time.monotonic() >= self._progress_due:
            self._progress_due = time.monotonic() + _PROGRESS_EVERY
            self._write_progress(self._attempt.job)
        return self._progress_due if self._attempt else math.inf

    def _read(self, message: protocol.Message) -> None:
        match message:
            case (protocol.OPTIONS, name, None):
                self._leases.avoid_handler(name)
            case (protocol.OPTIONS, name, options):
                self.options[name] = _plain(options)
            case (protocol.STARTED, claim, options):
                self._leases.started(claim, options)
            case (protocol.CHECKPOINT, lease, text):
                self._leases.checkpointed(lease, text)
            case (protocol.FINISHED, job, outcome, seconds):
                if self._attempt and job is self._attempt.job:
                    self._finish(job, outcome, seconds)

    def _finish(self, job: RunningJob, outcome: Outcome, seconds: float) -> None:
        self._write_progress(job)
        self._attempt = self._progress_written = None
        if job.stop_reason and not isinstance(outcome, Succeeded):  # Its statement may still run.
            self._leases.interrupted(job.claim, job.options, outcome, None, seconds)
        else:
            self._leases.finished(job.claim, outcome, seconds)

    def _write_progress(self, job: RunningJob) -> None:
        if (progress := job.progress) and progress != self._progress_written:
            self._progress_written = progress
            self._leases.progressed(job.claim.lease, *progress)

    def capacity(self) -> Capacity:
        # Every job runs alone here, so that suits those that must run isolated too.
        return Capacity(jobs=int(self.empty), prefetch=0, isolated=self.empty, suspect=self.empty)

    def handlers_on_loop(self) -> frozenset[str]:
        return frozenset()

    def distribute(self, claims: list[Claim], valid_until: float) -> list[Claim]:
        self._attempt = self._runner.give(claims[0])
        return claims[1:]

    def stop_job(self, lease: Lease, reason: StopReason) -> None:
        if self._attempt and self._attempt.job.claim.lease == lease:
            self._attempt.job.request_stop(reason)
            if reason == "lost":
                self._runner.checkpoints.answer(lease, None)

    def confirm_checkpoint(self, lease: Lease, refusal: str | None) -> None:
        self._runner.checkpoints.answer(lease, refusal)

    def reconnect(self) -> None:
        self._runner.cleaner.cut_jobs_connection()

    def wind_down(self, *, grace_is_over: bool) -> None:
        if grace_is_over and self._attempt:
            self._attempt.grace_is_over = True


def _plain(options: Options) -> Options:
    """The options as any coordinator knows them, without the project's functions and classes."""
    return protocol.unpack_options(protocol.pack_options(options))

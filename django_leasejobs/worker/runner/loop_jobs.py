"""The jobs that a runner holds on its loop: starting them, and reporting their ends in batches."""

import time
from collections import deque
from typing import Protocol

from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.execution import event_loop
from django_leasejobs.store.claim import Claim, Lease
from django_leasejobs.store.outcomes import Outcome
from django_leasejobs.worker import protocol
from django_leasejobs.worker.protocol import Message

from .crew import exit_if_forked, exit_on_error
from .loop_job import LoopJob, RunnerParts, base_context
from .reports import NOT_STARTED, Reports
from .shared_threads import SharedThreads
from .start_gate import StartGate


class Host(Protocol):
    """The runner, as far as these jobs need it."""

    running: dict[Lease, RunningJob]
    gate: StartGate
    reports: Reports

    def may_start(self, unsent: list[Message]) -> bool: ...
    def check_memory(self, unsent: list[Message]) -> None: ...
    def job_for_loop(self, claim: Claim, began: float) -> RunningJob: ...


class LoopJobs:
    def __init__(self, runner: Host, threads: SharedThreads) -> None:
        self._runner, shared = runner, event_loop.shared()
        self._pid, self._loop = shared.pid, shared.loop
        self._around = RunnerParts(
            shared.loop, threads, base_context(), runner.reports.returned, self._finished
        )
        self._ended: deque[Message] = deque()
        self._will_flush = False
        self._thread_use = (0, 0)

    def give(self, start_by: float, jobs: list[tuple[Claim, HandlerSpec]]) -> None:
        self._loop.call_soon_threadsafe(exit_on_error, self._start, start_by, jobs)

    def _start(self, start_by: float, jobs: list[tuple[Claim, HandlerSpec]]) -> None:
        runner, began = self._runner, time.monotonic()
        unsent: list[Message] = []
        starting: list[tuple[RunningJob, HandlerSpec]] = []
        for claim, handler in jobs:
            lease = claim.lease
            if (
                began <= start_by
                and not runner.gate.is_withdrawn(lease)
                and runner.may_start(unsent)
            ):
                job = runner.running[lease] = runner.job_for_loop(claim, began)
                starting.append((job, handler))
            else:
                unsent.append((protocol.FINISHED, lease, NOT_STARTED, 0.0))
        unsent.append((protocol.STARTED_ON_LOOP, [job.claim.lease for job, _ in starting], began))
        runner.reports.send_all(unsent)
        # As on a thread, a job that the coordinator has not heard of by `start_by` never starts.
        in_time = time.monotonic() <= start_by
        for job, handler in starting:
            if in_time and not runner.gate.is_withdrawn(job.claim.lease):
                LoopJob(job, handler, self._around)
            else:
                del runner.running[job.claim.lease]
                unsent.append((protocol.FINISHED, job.claim.lease, NOT_STARTED, 0.0))
        runner.reports.send_all(unsent)
        self._flush_soon()  # By then these jobs have asked for any thread that they need first.

    def _finished(self, job: RunningJob, outcome: Outcome) -> None:
        """On any thread."""
        exit_if_forked(self._pid)
        lease, seconds = job.claim.lease, time.monotonic() - job.on_loop_since
        if job.progress:
            self._ended.append((protocol.PROGRESS, lease, *job.progress))
        self._ended.append((protocol.FINISHED, lease, protocol.pack_outcome(outcome), seconds))
        del self._runner.running[lease]
        self._flush_soon()

    def _flush_soon(self) -> None:
        if not self._will_flush:
            self._will_flush = True
            self._loop.call_soon_threadsafe(exit_on_error, self.flush)

    def flush(self) -> None:
        """The main thread calls this too, since the loop may be blocked."""
        self._will_flush = False
        with self._runner.reports.lock:
            if unsent := [self._ended.popleft() for _ in range(len(self._ended))]:
                self._runner.check_memory(unsent)
            threads = self._around.threads
            if (use := (threads.held(), threads.waiting())) != self._thread_use:
                self._thread_use = use
                unsent.append((protocol.THREAD_USE, *use))
            self._runner.reports.send_all(unsent)

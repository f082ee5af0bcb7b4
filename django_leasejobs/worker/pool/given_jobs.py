"""The jobs that one runner has been given: which wait, which run, and which must stop."""

import math
import time

from django_leasejobs.core.meta import options_for
from django_leasejobs.core.options import UNKNOWN_HANDLER, Options
from django_leasejobs.core.running_job import StopReason
from django_leasejobs.store.claim import Claim, Lease
from django_leasejobs.store.outcomes import Retrying
from django_leasejobs.worker import protocol
from django_leasejobs.worker.leases.held_leases import HeldLeases
from django_leasejobs.worker.stop_times import escalation

from .alarms import Alarms
from .blocked_loop import BlockedLoop
from .death import Death, EndReason
from .prefetch import Prefetch
from .process import RunnerProcess
from .started_job import StartedJob
from .unstarted import Unstarted

# How long a job's log handlers and signal receivers may hold its outcome back.
_REPORT_WITHIN = 0.25
_STAGES = {protocol.STARTED, protocol.RETURNED, protocol.WITHDRAWN, protocol.FINISHED}


class GivenJobs:
    """It takes in the runner's reports about jobs, and passes each on to `leases`."""

    def __init__(
        self, process: RunnerProcess, leases: HeldLeases, prefetch: Prefetch, grace: float
    ) -> None:
        self.for_threads, self.for_loop = Unstarted(), Unstarted()
        self.running: dict[Lease, StartedJob] = {}
        # The running jobs that have no thread of their own.
        self.on_loop: set[Lease] = set()
        # For the overlap guard: whether a job that it may hold has just lost its lease.
        self.has_lost_job = False
        # The options in the runner's own code, which a deploy may have changed since we started.
        self.options: dict[str, Options] = {}
        self._process, self._leases, self._prefetch = process, leases, prefetch
        self._alarms, self._escalation = Alarms(self.running), escalation(grace)

    @property
    def load(self) -> int:
        return len(self.for_threads.claims) + len(self.for_loop.claims) + len(self.running)

    @property
    def thread_load(self) -> int:
        return len(self.for_threads.claims) + len(self.running) - len(self.on_loop)

    @property
    def loop_load(self) -> int:
        return len(self.for_loop.claims) + len(self.on_loop)

    @property
    def due(self) -> float:
        return min(self.for_threads.due, self.for_loop.due, self._alarms.next_at())

    def claims(self) -> list[Claim]:
        """Safe from any thread."""
        waiting = self.for_threads.claims.copy() | self.for_loop.claims.copy()
        return [*waiting.values(), *(job.claim for job in self.running.copy().values())]

    def running_now(self) -> set[Lease]:
        """The jobs whose handlers run, by unread reports too. Safe from any thread."""
        reports = self._process.peek()
        started = {report[1] for report in reports if report[0] == protocol.STARTED}
        started.update(*(report[1] for report in reports if report[0] == protocol.STARTED_ON_LOOP))
        ends = (protocol.RETURNED, protocol.FINISHED)
        ended = {report[1] for report in reports if report[0] in ends}
        running = self.running.copy()
        ended |= {lease for lease, job in running.items() if job.outcome}
        return (started | running.keys()) - ended

    def take_quick_successes(self, reports: list[protocol.Message]) -> list[protocol.Message]:
        """Tuning: a job that both starts and succeeds in these reports needs no watching.

        Pass all those on together, and return the other reports.
        """
        waiting, finished = self.for_threads.claims, protocol.FINISHED
        plain = {r[1]: r[3] for r in reports if r[0] == finished and r[2] is None}
        seconds = {
            lease: took
            for lease, took in plain.items()
            if (claim := waiting.get(lease)) and not claim.limit_key  # A rate needs each start.
        }
        if not seconds:
            return reports
        for lease in seconds:
            del waiting[lease]
        self._leases.succeeded(seconds)
        self._prefetch.observe(sum(seconds.values()), len(seconds))
        return [r for r in reports if r[0] not in _STAGES or r[1] not in seconds]

    def read(self, message: protocol.Message) -> bool:
        """Take in a report. Return False if it is not about a job."""
        match message:
            case (protocol.STARTED, lease, began, thread):
                self._started(self.for_threads, lease, began, (thread,))
            case (protocol.FINISHED, lease, packed, seconds):
                self._finished(lease, packed, seconds)
            case (protocol.STARTED_ON_LOOP, leases, began):
                self.on_loop.update(self.for_loop.claims.keys() & leases)
                for lease in leases:
                    self._started(self.for_loop, lease, began, ())
            case (protocol.RETURNED, lease, packed):
                job = self.running[lease]
                job.outcome = protocol.unpack_outcome(packed)
                job.record_at = time.monotonic() + _REPORT_WITHIN
                self._alarms.changed.append(lease)
            case (protocol.WITHDRAWN, lease) if (job := self.running[lease]).record_at < math.inf:
                job.outcome, job.record_at = None, math.inf
            case (protocol.PROGRESS, lease, done, total):
                self._leases.progressed(lease, done, total)
            case (protocol.LOG_LINES, lease, text) if lease in self.running:
                self.running[lease].log_lines = text
            case (protocol.CHECKPOINT, lease, text):
                self._leases.checkpointed(lease, text)
            case (protocol.STOPPING, lease, loop_threads) if lease in self.running:
                self.running[lease].stop_answered = True
                self.running[lease].threads += loop_threads
            case _:
                return False
        return True

    def learn(self, name: str, options: Options) -> None:
        """The runner has imported a handler. The time that this took is not its jobs' own."""
        self.options[name] = options
        for job in self.running.values():
            if job.claim.name == name:
                job.options, job.began = options_for(job.claim.meta, options), time.monotonic()
                self._alarms.changed.append(job.claim.lease)

    def _started(
        self, unstarted: Unstarted, lease: Lease, began: float, threads: tuple[int, ...]
    ) -> None:
        if claim := unstarted.claims.pop(lease, None):
            options = self.options.get(claim.name, UNKNOWN_HANDLER)
            if claim.meta:
                options = options_for(claim.meta, options)
            self.running[lease] = StartedJob(claim, options, began, threads)
            self._alarms.changed.append(lease)
            if claim.limit_key:
                self._leases.started(claim, options)
            if unstarted.stop_at_start and (reason := unstarted.stop_at_start.pop(lease, None)):
                self.stop(lease, reason)

    def _finished(self, lease: Lease, packed: protocol.PackedOutcome, seconds: float) -> None:
        job = self.running.pop(lease, None)
        returned = job.outcome if job and packed == protocol.AS_RETURNED else None
        outcome = returned or protocol.unpack_outcome(packed)
        if job is None:
            for unstarted in (self.for_threads, self.for_loop):
                unstarted.missed.discard(lease)
                if claim := unstarted.claims.pop(lease, None):
                    self._leases.finished(claim, outcome, seconds)
            return
        if not job.outcome or job.record_at < math.inf:
            self._leases.finished(job.claim, outcome, seconds)
        elif isinstance(outcome, Retrying) and outcome != job.outcome:  # It is recorded already.
            self._leases.change_retry_delay(lease, outcome.delay)
        if self.on_loop and lease in self.on_loop:
            self.on_loop.remove(lease)
        elif seconds:
            self._prefetch.observe(seconds)

    def release_missed(self, now: float) -> None:
        for claim in self.for_threads.take_missed(now):
            self._leases.release_unstarted(claim)
            self._prefetch.reset()
        for claim in self.for_loop.take_missed(now):
            self._leases.release_unstarted(claim)

    def release_waiting(self) -> None:
        for claim in self.for_threads.take_all() + self.for_loop.take_all():
            self._leases.release_unstarted(claim)

    def check_due(self, now: float) -> float:
        """Ask the jobs that timed out to stop. Return since when a due job has ignored that."""
        ignored_since = math.inf
        for job in self._alarms.take_due(now):
            if now >= job.record_at:
                self._record_early(job)
            deadline = job.began + (job.options.timeout or math.inf)
            if job.stop_reason is None and now < deadline:
                self._alarms.set(job, min(deadline, job.record_at))
                continue
            self.stop(job.claim.lease, "timeout")
            ignored_since = min(ignored_since, job.stop_requested_at)
            steps = (job.stop_requested_at + seconds for seconds in self._escalation)
            self._alarms.set(job, min([job.record_at, *(at for at in steps if at > now)]))
        return ignored_since

    def _record_early(self, job: StartedJob) -> None:
        """The handler has ended, and the project's code around it must not hold up the outcome."""
        if job.outcome and job.record_at < math.inf:
            self._leases.finished(job.claim, job.outcome, time.monotonic() - job.began)
            job.record_at = math.inf

    def stop(self, lease: Lease, reason: StopReason) -> None:
        """Ask a job to stop, if it is here. The first reason stays."""
        if reason == "lost":
            self.has_lost_job = True
        for unstarted in (self.for_threads, self.for_loop):
            if lease in unstarted.claims:
                unstarted.stop_at_start[lease] = reason
                self._process.send(protocol.STOP, lease, reason)
        if (job := self.running.get(lease)) and job.stop_reason is None:
            job.stop_reason, job.stop_requested_at = reason, time.monotonic()
            self._alarms.changed.append(lease)
            self._process.send(protocol.STOP, lease, reason)

    def record_death(self, ended_for: EndReason | None, blocked: BlockedLoop | None) -> None:
        """The runner is gone, so give each of its jobs an outcome."""
        self.release_waiting()
        death = Death(self._process, ended_for, self.running, self.on_loop, blocked)
        for job in self.running.values():
            if job.outcome:
                self._record_early(job)
            else:
                death.record(job, self._leases)
        self.running.clear()
        self.on_loop.clear()

"""Watching one runner: which of its jobs have started, which must stop, and whether it is alive."""

import logging
import math
import time
from collections import deque

from django_leasejobs.core import logs
from django_leasejobs.core.options import UNKNOWN_HANDLER, Options
from django_leasejobs.core.running_job import StopReason
from django_leasejobs.store.claim import Claim, Lease
from django_leasejobs.store.outcomes import Retrying
from django_leasejobs.worker import protocol
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.leases.held_leases import HeldLeases
from django_leasejobs.worker.stop_times import escalation

from .prefetch import Prefetch
from .process import RunnerProcess
from .slow_start import READY_WITHIN, SlowStart
from .started_job import EndReason, StartedJob

_EXIT_WITHIN = 5.0
_DUMP_WITHIN = 2.0
# How long a runner with nothing to do may ignore the jobs that it was given.
_ANSWER_WITHIN = 5.0
# How long a job's log handlers and signal receivers may hold its outcome back.
_REPORT_WITHIN = 0.25


class Supervisor:
    """It reads the runner's reports, and passes each on to `leases`."""

    def __init__(
        self, config: WorkerConfig, leases: HeldLeases, prefetch: Prefetch, *, isolated: bool
    ) -> None:
        self.process = RunnerProcess(config)
        self.isolated = isolated
        # What the runner was last told about its limits, and the shortages that it has reported.
        self.threads, self._limits = config.concurrency, (config.concurrency, False)
        self.shortages: list[tuple[str, float, bool]] = []
        # A runner that is retired gets no more jobs, and exits once it is empty.
        self.ready = self.retired = self.gone = self.crashed = False
        self.waiting: dict[Lease, Claim] = {}
        self.running: dict[Lease, StartedJob] = {}
        # The options in the runner's own code, which a deploy may have changed since we started.
        self.options: dict[str, Options] = {}
        self.unknown_names: set[str] = set()
        self.born_at = self.active_at = time.monotonic()
        self._config, self._leases, self._prefetch = config, leases, prefetch
        self._start_deadlines: deque[tuple[float, list[Lease]]] = deque()
        # Jobs that missed their start. Until the runner has confirmed that, it may be stuck.
        self._missed: set[Lease] = set()
        self._stop_at_start: dict[Lease, StopReason] = {}
        self._slow_start = SlowStart(self.process)
        self._kill_at = self.active_at + READY_WITHIN
        self._ended_for: EndReason | None = None
        self._unresponsive_since = math.inf

    @property
    def load(self) -> int:
        return len(self.waiting) + len(self.running)

    @property
    def accepting(self) -> bool:
        return self.ready and not self.retired and not self._missed

    def claims(self) -> list[Claim]:
        """Safe from any thread."""
        return [*self.waiting.copy().values(), *(j.claim for j in self.running.copy().values())]

    def running_now(self) -> set[Lease]:
        """The jobs whose handlers run, by unread reports too. Safe from any thread."""
        reports = self.process.peek()
        started = {report[1] for report in reports if report[0] == protocol.STARTED}
        ends = (protocol.RETURNED, protocol.FINISHED)
        ended = {report[1] for report in reports if report[0] in ends}
        running = self.running.copy()
        ended |= {lease for lease, job in running.items() if job.outcome}
        return (started | running.keys()) - ended

    def end_for_expiry(self) -> None:
        """Kill the runner now, at no cost to its jobs. Safe from any thread."""
        if not self.gone and self._ended_for != "expiry":
            self._ended_for, self.retired = "expiry", True
            self.process.kill_descendants()

    def give(self, claims: list[Claim], valid_until: float) -> None:
        """Send jobs to the runner. None may start after `valid_until`, when its lease may end."""
        leases = [claim.lease for claim in claims]
        self.waiting.update(zip(leases, claims, strict=True))
        self.active_at = time.monotonic()
        if self.ready:
            start_by = min(self.active_at + protocol.START_WITHIN, valid_until)
            self._start_deadlines.append((start_by, leases))
            self.process.send(protocol.JOBS, start_by, list(map(tuple, claims)))

    def limit(self, threads: int, connection_limit: int | None, *, alone: bool) -> None:
        if (threads, alone) != self._limits:
            self.threads, self._limits = threads, (threads, alone)
            self.process.send(protocol.LIMIT, threads, alone, connection_limit)

    def update(self) -> float:
        """Read the runner's reports, and act on what is overdue. Return when to call again."""
        # In this order: whatever happened before `now`, or before the runner died, is in the pipe.
        now, status = time.monotonic(), self.process.status()
        for message in self.process.receive():
            self._read(message)
        if status is not None:
            self._record_death()
            return now
        if self.process.unsent:
            self.process.flush()
        self._retire_if_unresponsive(now)
        if self.retired and not self.load and not self._ended_for:
            self._ended_for, self._kill_at = "empty", now + (_EXIT_WITHIN if self.ready else 0)
            self.process.send(protocol.EXIT)
        due = min(self._release_missed(now), self._enforce_stops(now), self._kill_at)
        if not self.ready:
            due = min(due, self._slow_start.update(now))
        if now >= self._kill_at or self.process.hung_up:
            self.process.kill()
            return now + 0.005
        return due

    def _read(self, message: protocol.Message) -> None:
        match message:
            case (protocol.STARTED, lease, began, thread):
                if claim := self.waiting.pop(lease, None):
                    options = self.options.get(claim.name, UNKNOWN_HANDLER)
                    self.running[lease] = StartedJob(claim, options, began, [thread])
                    if claim.limit_key:
                        self._leases.started(claim, options)
                    if self._stop_at_start and (reason := self._stop_at_start.pop(lease, None)):
                        self.stop_job(lease, reason)
            case (protocol.FINISHED, lease, packed, seconds):
                self._missed.discard(lease)
                job = self.running.pop(lease, None)
                outcome = protocol.unpack_outcome(packed)
                if job and job.outcome and job.record_at == math.inf:  # It is recorded already.
                    if isinstance(outcome, Retrying) and outcome != job.outcome:
                        self._leases.change_retry_delay(lease, outcome.delay)
                elif claim := job.claim if job else self.waiting.pop(lease, None):
                    self._leases.finished(claim, outcome, seconds)
                if seconds:
                    self._prefetch.observe(seconds)
            case (protocol.RETURNED, lease, packed):
                job = self.running[lease]
                job.outcome = protocol.unpack_outcome(packed)
                job.record_at = time.monotonic() + _REPORT_WITHIN
            case (protocol.WITHDRAWN, lease) if (job := self.running[lease]).record_at < math.inf:
                job.outcome, job.record_at = None, math.inf
            case (protocol.OPTIONS, name, None):
                self.unknown_names.add(name)
                self._leases.avoid_handler(name)
            case (protocol.OPTIONS, name, packed):
                self.options[name] = protocol.unpack_options(packed)
                for job in [job for job in self.running.values() if job.claim.name == name]:
                    job.options, job.began = self.options[name], time.monotonic()
            case (protocol.PROGRESS, lease, done, total):
                self._leases.progressed(lease, done, total)
            case (protocol.LOG_LINES, lease, text) if lease in self.running:
                self.running[lease].log_lines = text
            case (protocol.CHECKPOINT, lease, text):
                self._leases.checkpointed(lease, text)
            case (protocol.STOPPING, lease, loop_threads) if lease in self.running:
                self.running[lease].stop_answered = True
                self.running[lease].threads += loop_threads
            case (protocol.SHORT, lacks, began, again):
                self.shortages.append((lacks, began, again))
            case (protocol.FULL, why) if not self.retired:
                logs.logger.info("Runner %d %s, and is being replaced.", self.process.pid, why)
                self.retire()
            case (protocol.READY, handlers) if not self._ended_for:
                self.options = {k: protocol.unpack_options(v) for k, v in handlers.items()}
                self.ready, self._kill_at = True, math.inf
                if self.waiting:
                    self.give(list(self.waiting.values()), self._leases.valid_until)

    def _release_missed(self, now: float) -> float:
        """Release the jobs that did not start in time. The runner will never start them."""
        deadlines = self._start_deadlines
        if not self.waiting:
            deadlines.clear()
            self._stop_at_start.clear()
        while deadlines:
            start_by, leases = deadlines[0]
            if start_by >= now:
                return start_by
            deadlines.popleft()
            for lease in leases:
                if claim := self.waiting.pop(lease, None):
                    self._missed.add(lease)
                    self._leases.release_unstarted(claim)
                    self._prefetch.reset()
        return math.inf

    def _retire_if_unresponsive(self, now: float) -> None:
        """With no job running, no timeout would ever free a runner that is frozen or stuck."""
        silent = self._missed and not self.running and not self.retired
        self._unresponsive_since = min(self._unresponsive_since, now) if silent else math.inf
        if now - self._unresponsive_since > _ANSWER_WITHIN:
            logs.logger.error("Runner %d does not answer, and is being replaced.", self.process.pid)
            self.retire()

    def _enforce_stops(self, now: float) -> float:
        """Ask a job that timed out to stop. If a job does not stop, retire and kill its runner."""
        due = math.inf
        retire_after, end_after = escalation(self._config.grace)
        for lease, job in list(self.running.items()):
            if now >= job.record_at:
                self._record_early(job)
            due = min(due, job.record_at)
            if job.stop_reason is None:
                deadline = job.began + (job.options.timeout or math.inf)
                if now < deadline:
                    due = min(due, deadline)
                    continue
                self.stop_job(lease, "timeout")
            retire_at = job.stop_requested_at + retire_after
            end_at = job.stop_requested_at + end_after
            if now >= retire_at and not self.isolated:
                self.retire()
            if now >= end_at and not self._ended_for:
                self.retire()
                self.process.end_with_stacks()
                self._ended_for, self._kill_at = "stuck", now + _DUMP_WITHIN
            due = min(due, *(at for at in (retire_at, end_at, math.inf) if at > now))
        return due

    def _record_early(self, job: StartedJob) -> None:
        """The handler has ended, and the project's code around it must not hold up the outcome."""
        if job.outcome and job.record_at < math.inf:
            self._leases.finished(job.claim, job.outcome, time.monotonic() - job.began)
            job.record_at = math.inf

    def stop_job(self, lease: Lease, reason: StopReason) -> None:
        if lease in self.waiting:
            self._stop_at_start[lease] = reason
            self.process.send(protocol.STOP, lease, reason)
        elif (job := self.running.get(lease)) and job.stop_reason is None:
            job.stop_reason, job.stop_requested_at = reason, time.monotonic()
            self.process.send(protocol.STOP, lease, reason)

    def retire(self) -> None:
        """Give the runner nothing more, and take back what it has not started."""
        if not self.retired:
            self.retired = True
            self.process.send(protocol.RECALL)
            if not self.ready:
                self._release_waiting()

    def shut_down(self) -> None:
        """The grace is over. What still runs is killed, and goes back to its queue at no cost."""
        if self.running and not self._ended_for:
            self._ended_for, self._kill_at = "shutdown", 0.0

    def _release_waiting(self) -> None:
        for claim in self.waiting.values():
            self._leases.release_unstarted(claim)
        self.waiting.clear()

    def _record_death(self) -> None:
        self.gone, self.crashed = True, not self._ended_for
        if self.crashed:
            pid, how = self.process.pid, self.process.how_it_ended()
            fails_a_job = any(not (job.outcome or job.stop_reason) for job in self.running.values())
            extra = {logs.ABOUT_FAILURE: 1} if fails_a_job else {}
            logs.logger.error("Runner %d %s.", pid, how, extra=extra)
            if not self.ready:
                self._slow_start.report_death()
        if self.running:  # Their subprocesses must not go on beside their next attempts.
            self.process.kill_descendants()
        self._release_waiting()
        for job in self.running.values():
            if job.outcome:
                self._record_early(job)
                continue
            alone = len(self.running) == 1
            outcome, error = job.outcome_of_death(self.process, self._ended_for, alone=alone)
            if error is None:
                why = "it did not stop when asked" if job.stop_reason else "the worker is stopping"
                if self._ended_for == "expiry":
                    why = "a limited or ordered job in its runner had to stop with its lease"
                logs.log_job(job.claim, logging.WARNING, f"was interrupted, since {why}")
            self._leases.interrupted(
                job.claim, job.options, outcome, error, time.monotonic() - job.began
            )
        self.running.clear()
        self.process.close()

"""Watching one runner: which of its jobs have started, which must stop, and whether it is alive."""

import math
import time
from typing import Literal

from django_leasejobs.core import logs
from django_leasejobs.core.options import UNKNOWN_HANDLER, Options
from django_leasejobs.core.running_job import StopReason
from django_leasejobs.store.claim import Claim, Lease
from django_leasejobs.store.outcomes import Retrying
from django_leasejobs.worker import protocol
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.leases.held_leases import HeldLeases
from django_leasejobs.worker.stop_times import escalation

from .alarms import Alarms
from .blocked_loop import BlockedLoop
from .death import Death, EndReason
from .placement import Placement
from .prefetch import Prefetch
from .process import RunnerProcess
from .slow_start import READY_WITHIN, SlowStart
from .started_job import StartedJob
from .unstarted import Unstarted

_EXIT_WITHIN = 5.0
_DUMP_WITHIN = 2.0
# How long a runner with nothing to do may ignore the jobs that it was given.
_ANSWER_WITHIN = 5.0
# How long a job's log handlers and signal receivers may hold its outcome back.
_REPORT_WITHIN = 0.25

# A runner is for any jobs, for one isolated job at a time, or for one group from `halves`.
Role = Literal["shared", "isolated", "group"]


class Supervisor:
    """It reads the runner's reports, and passes each on to `leases`."""

    def __init__(
        self,
        config: WorkerConfig,
        leases: HeldLeases,
        prefetch: Prefetch,
        placement: Placement,
        role: Role,
    ) -> None:
        self.process = RunnerProcess(config)
        self.role, self.shared = role, role == "shared"
        # What the runner was last told about its limits, and the shortages that it has reported.
        self.threads, self._limits = config.concurrency, (config.concurrency, False)
        self.shortages: list[tuple[str, float, bool]] = []
        # Threads that jobs on the loop are holding on to, as in a transaction.
        self.threads_held = 0
        # A runner that is retired gets no more jobs, and exits once it is empty.
        self.ready = self.retired = self.gone = self.crashed = False
        self.for_threads, self.for_loop = Unstarted(), Unstarted()
        self.running: dict[Lease, StartedJob] = {}
        # The running jobs that have no thread of their own.
        self.on_loop: set[Lease] = set()
        # For the overlap guard: whether a job that it may hold has just lost its lease.
        self.has_lost_job = False
        # The options in the runner's own code, which a deploy may have changed since we started.
        self.options: dict[str, Options] = {}
        self.unknown_names: set[str] = set()
        self.born_at = self.active_at = time.monotonic()
        self._config, self._leases, self._prefetch = config, leases, prefetch
        self._placement, self._blockers_sent = placement, 0
        self._alarms, self._slow_start = Alarms(self.running), SlowStart(self.process)
        self._blocked: BlockedLoop | None = None
        self._kill_at = self.active_at + READY_WITHIN
        self._ended_for: EndReason | None = None
        self._unresponsive_since = math.inf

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
    def accepting(self) -> bool:
        return self.ready and not self.retired and not self.for_threads.missed

    @property
    def accepting_on_loop(self) -> bool:
        return self.ready and not (self.retired or self.for_loop.missed or self._blocked)

    def claims(self) -> list[Claim]:
        """Safe from any thread."""
        waiting = self.for_threads.claims.copy() | self.for_loop.claims.copy()
        return [*waiting.values(), *(job.claim for job in self.running.copy().values())]

    def running_now(self) -> set[Lease]:
        """The jobs whose handlers run, by unread reports too. Safe from any thread."""
        reports = self.process.peek()
        started = {report[1] for report in reports if report[0] == protocol.STARTED}
        started.update(*(report[1] for report in reports if report[0] == protocol.STARTED_ON_LOOP))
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

    def give(self, claims: list[Claim], valid_until: float, *, on_loop: bool = False) -> None:
        """Send jobs to the runner. None may start after `valid_until`, when its lease may end."""
        self.active_at = time.monotonic()
        start_by = min(self.active_at + protocol.START_WITHIN, valid_until) if self.ready else None
        (self.for_loop if on_loop else self.for_threads).add(claims, start_by)
        if not self.ready:
            return
        if len(blockers := self._placement.blockers) != self._blockers_sent:
            self._blockers_sent = len(blockers)
            self.process.send(protocol.BLOCKERS, blockers)
        kind = protocol.LOOP_JOBS if on_loop else protocol.JOBS
        self.process.send(kind, start_by, list(map(tuple, claims)))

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
        for job in self._alarms.take_due(now):
            self._alarms.set(job, self._attend_to(job, now))
        due = min(self._release_missed(now), self._alarms.next_at())
        if self._blocked:
            due = min(due, self._free_blocked_jobs(self._blocked, now))
        if not self.ready:
            due = min(due, self._slow_start.update(now))
        if now >= self._kill_at or self.process.hung_up:
            self.process.kill()
            return now + 0.005
        return min(due, self._kill_at)

    def _read(self, message: protocol.Message) -> None:
        """Take in a report about a job."""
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
                self._read_about_runner(message)

    def _read_about_runner(self, message: protocol.Message) -> None:
        match message:
            case (protocol.OPTIONS, name, None):
                self.unknown_names.add(name)
                self._leases.avoid_handler(name)
            case (protocol.OPTIONS, name, packed):
                options = self.options[name] = protocol.unpack_options(packed)
                self._placement.learn({name: options})
                for job in [job for job in self.running.values() if job.claim.name == name]:
                    job.options, job.began = options, time.monotonic()
                    self._alarms.changed.append(job.claim.lease)
            case (protocol.BLOCKED, since, by, on_loop, imports, thread, stack):
                self._blocked = BlockedLoop(since, by, frozenset(on_loop))
                if (blocker := self.running.get(by)) and thread not in blocker.threads:
                    blocker.threads += (thread,)
                if blocker and not imports and self.role != "isolated":
                    self._placement.blocks_the_loop(blocker.claim, stack)
            case (protocol.UNBLOCKED,) if not self._ended_for:
                self._blocked = None
            case (protocol.THREADS_HELD, count):
                self.threads_held = count
            case (protocol.SHORT, lacks, began, again):
                self.shortages.append((lacks, began, again))
            case (protocol.FULL, why) if not self.retired:
                logs.logger.info("Runner %d %s, and is being replaced.", self.process.pid, why)
                self.retire()
            case (protocol.READY, handlers) if not self._ended_for:
                self.options = {k: protocol.unpack_options(v) for k, v in handlers.items()}
                self.ready, self._kill_at = True, math.inf
                self._placement.learn(self.options)
                for unstarted in (self.for_threads, self.for_loop):
                    if claims := list(unstarted.claims.values()):
                        on_loop = unstarted is self.for_loop
                        self.give(claims, self._leases.valid_until, on_loop=on_loop)

    def _started(
        self, unstarted: Unstarted, lease: Lease, began: float, threads: tuple[int, ...]
    ) -> None:
        if claim := unstarted.claims.pop(lease, None):
            options = self.options.get(claim.name, UNKNOWN_HANDLER)
            self.running[lease] = StartedJob(claim, options, began, threads)
            self._alarms.changed.append(lease)
            if claim.limit_key:
                self._leases.started(claim, options)
            if unstarted.stop_at_start and (reason := unstarted.stop_at_start.pop(lease, None)):
                self.stop_job(lease, reason)

    def _finished(self, lease: Lease, packed: protocol.PackedOutcome, seconds: float) -> None:
        outcome = protocol.unpack_outcome(packed)
        if (job := self.running.pop(lease, None)) is None:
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

    def _release_missed(self, now: float) -> float:
        for claim in self.for_threads.take_missed(now):
            self._leases.release_unstarted(claim)
            self._prefetch.reset()
        for claim in self.for_loop.take_missed(now):
            self._leases.release_unstarted(claim)
        return min(self.for_threads.due, self.for_loop.due)

    def _retire_if_unresponsive(self, now: float) -> None:
        """With no job running, no timeout would ever free a runner that is frozen or stuck."""
        missed = self.for_threads.missed or self.for_loop.missed
        silent = missed and not self.running and not self.retired
        self._unresponsive_since = min(self._unresponsive_since, now) if silent else math.inf
        if now - self._unresponsive_since > _ANSWER_WITHIN:
            logs.logger.error("Runner %d does not answer, and is being replaced.", self.process.pid)
            self.retire()

    def _attend_to(self, job: StartedJob, now: float) -> float:
        """Ask a job that timed out to stop. If a job does not stop, retire and kill its runner."""
        if now >= job.record_at:
            self._record_early(job)
        if job.stop_reason is None:
            if now < (deadline := job.began + (job.options.timeout or math.inf)):
                return min(deadline, job.record_at)
            self.stop_job(job.claim.lease, "timeout")
        retire_at, end_at = (job.stop_requested_at + s for s in escalation(self._config.grace))
        if now >= retire_at and self.role != "isolated":
            self.retire()
        if now >= end_at:
            self._end("stuck", now)
        return min(job.record_at, *(at for at in (retire_at, end_at, math.inf) if at > now))

    def _free_blocked_jobs(self, blocked: BlockedLoop, now: float) -> float:
        end_at = blocked.end_at(len(self.running), self._config.grace)
        if now >= blocked.retire_at and not self.retired and self.role != "isolated":
            text = "Runner %d has a blocked event loop, and is being replaced."
            logs.logger.warning(text, self.process.pid)
            self.retire()
        if now >= end_at:
            self._end("blocked", now)
        return min(at for at in (blocked.retire_at, end_at, math.inf) if at > now)

    def _end(self, reason: EndReason, now: float) -> None:
        if not self._ended_for:
            self.retire()
            self.process.end_with_stacks()
            self._ended_for, self._kill_at = reason, now + _DUMP_WITHIN

    def _record_early(self, job: StartedJob) -> None:
        """The handler has ended, and the project's code around it must not hold up the outcome."""
        if job.outcome and job.record_at < math.inf:
            self._leases.finished(job.claim, job.outcome, time.monotonic() - job.began)
            job.record_at = math.inf

    def stop_job(self, lease: Lease, reason: StopReason) -> None:
        if reason == "lost":
            self.has_lost_job = True
        for unstarted in (self.for_threads, self.for_loop):
            if lease in unstarted.claims:
                unstarted.stop_at_start[lease] = reason
                self.process.send(protocol.STOP, lease, reason)
        if (job := self.running.get(lease)) and job.stop_reason is None:
            job.stop_reason, job.stop_requested_at = reason, time.monotonic()
            self._alarms.changed.append(lease)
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
        for claim in self.for_threads.take_all() + self.for_loop.take_all():
            self._leases.release_unstarted(claim)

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
        death = Death(self.process, self._ended_for, self.running, self.on_loop, self._blocked)
        for job in self.running.values():
            if job.outcome:
                self._record_early(job)
            else:
                death.record(job, self._leases)
        self.running.clear()
        self.on_loop.clear()
        self.process.close()

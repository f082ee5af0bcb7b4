"""Watching one runner: whether it is ready, alive and answering, and when it has to end."""

import math
import time
from typing import Literal

from django_leasejobs.core import logs
from django_leasejobs.store.claim import Claim
from django_leasejobs.worker import protocol
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.leases.held_leases import HeldLeases
from django_leasejobs.worker.stop_times import escalation

from .blocked_loop import BlockedLoop
from .death import EndReason
from .given_jobs import GivenJobs
from .placement import Placement
from .prefetch import Prefetch
from .process import RunnerProcess
from .slow_start import READY_WITHIN, SlowStart

_EXIT_WITHIN = 5.0
_DUMP_WITHIN = 2.0
# How long a runner with nothing to do may ignore the jobs that it was given.
_ANSWER_WITHIN = 5.0

# A runner is for any jobs, for one isolated job at a time, or for one group from `halves`.
Role = Literal["shared", "isolated", "group"]


class Supervisor:
    def __init__(
        self,
        config: WorkerConfig,
        leases: HeldLeases,
        prefetch: Prefetch,
        placement: Placement,
        role: Role,
    ) -> None:
        self.process = RunnerProcess(config)
        self.jobs = GivenJobs(self.process, leases, prefetch, config.grace)
        self.role, self.shared = role, role == "shared"
        # What the runner was last told about its limits, and the shortages that it has reported.
        self.threads, self._limits = config.concurrency, (config.concurrency, False)
        self.shortages: list[tuple[str, float, bool]] = []
        # Threads that jobs on the loop hold on to, as in a transaction, and jobs that wait for one.
        self.threads_held = self.waiting_for_threads = 0
        # A runner that is retired gets no more jobs, and exits once it is empty.
        self.ready = self.retired = self.gone = self.crashed = False
        self.unknown_names: set[str] = set()
        self.born_at = self.active_at = time.monotonic()
        self._config, self._leases = config, leases
        self._placement, self._blockers_sent = placement, 0
        self._slow_start = SlowStart(self.process)
        self._blocked: BlockedLoop | None = None
        self._kill_at = self.active_at + READY_WITHIN
        self._ended_for: EndReason | None = None
        self._unresponsive_since = math.inf

    @property
    def accepting(self) -> bool:
        return self.ready and not self.retired and not self.jobs.for_threads.missed

    @property
    def accepting_on_loop(self) -> bool:
        return self.ready and not (self.retired or self.jobs.for_loop.missed or self._blocked)

    def end_for_expiry(self) -> None:
        """Kill the runner now, at no cost to its jobs. Safe from any thread."""
        if not self.gone and self._ended_for != "expiry":
            self._ended_for, self.retired = "expiry", True
            self.process.kill_descendants()

    def give(self, claims: list[Claim], valid_until: float, *, on_loop: bool = False) -> None:
        """Send jobs to the runner. None may start after `valid_until`, when its lease may end."""
        self.active_at = time.monotonic()
        start_by = min(self.active_at + protocol.START_WITHIN, valid_until) if self.ready else None
        (self.jobs.for_loop if on_loop else self.jobs.for_threads).add(claims, start_by)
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
        for message in self.jobs.take_quick_successes(self.process.receive()):
            if not self.jobs.read(message):
                self._read(message)
        if status is not None:
            self._record_death()
            return now
        if self.process.unsent:
            self.process.flush()
        self._retire_if_unresponsive(now)
        if self.retired and not self.jobs.load and not self._ended_for:
            self._ended_for, self._kill_at = "empty", now + (_EXIT_WITHIN if self.ready else 0)
            self.process.send(protocol.EXIT)
        self._escalate(self.jobs.check_due(now), now)
        self.jobs.release_missed(now)
        due = self.jobs.due
        if self._blocked:
            due = min(due, self._free_blocked_jobs(self._blocked, now))
        if not self.ready:
            due = min(due, self._slow_start.update(now))
        if now >= self._kill_at or self.process.hung_up:
            self.process.kill()
            return now + 0.005
        return min(due, self._kill_at)

    def _read(self, message: protocol.Message) -> None:
        match message:
            case (protocol.OPTIONS, name, None):
                self.unknown_names.add(name)
                self._leases.avoid_handler(name)
            case (protocol.OPTIONS, name, packed):
                options = protocol.unpack_options(packed)
                self.jobs.learn(name, options)
                self._placement.learn({name: options})
            case (protocol.BLOCKED, since, by, on_loop, imports, thread, stack):
                self._blocked = BlockedLoop(since, by, frozenset(on_loop))
                if (blocker := self.jobs.running.get(by)) and thread not in blocker.threads:
                    blocker.threads += (thread,)
                if blocker and not imports and self.role != "isolated":
                    self._placement.blocks_the_loop(blocker.claim, stack)
            case (protocol.UNBLOCKED,) if not self._ended_for:
                self._blocked = None
            case (protocol.THREAD_USE, held, waiting):
                self.threads_held, self.waiting_for_threads = held, waiting
            case (protocol.SHORT, lacks, began, again):
                self.shortages.append((lacks, began, again))
            case (protocol.FULL, why) if not self.retired:
                logs.logger.info("Runner %d %s, and is being replaced.", self.process.pid, why)
                self.retire()
            case (protocol.READY, handlers) if not self._ended_for:
                self.jobs.options = {k: protocol.unpack_options(v) for k, v in handlers.items()}
                self.ready, self._kill_at = True, math.inf
                self._placement.learn(self.jobs.options)
                for unstarted in (self.jobs.for_threads, self.jobs.for_loop):
                    if claims := list(unstarted.claims.values()):
                        on_loop = unstarted is self.jobs.for_loop
                        self.give(claims, self._leases.valid_until, on_loop=on_loop)

    def _retire_if_unresponsive(self, now: float) -> None:
        """With no job running, no timeout would ever free a runner that is frozen or stuck."""
        missed = self.jobs.for_threads.missed or self.jobs.for_loop.missed
        silent = missed and not self.jobs.running and not self.retired
        self._unresponsive_since = min(self._unresponsive_since, now) if silent else math.inf
        if now - self._unresponsive_since > _ANSWER_WITHIN:
            logs.logger.error("Runner %d does not answer, and is being replaced.", self.process.pid)
            self.retire()

    def _escalate(self, stop_ignored_since: float, now: float) -> None:
        """If a job does not stop when asked, its runner is first retired and then killed."""
        retire_after, end_after = escalation(self._config.grace)
        if now >= stop_ignored_since + retire_after and self.role != "isolated":
            self.retire()
        if now >= stop_ignored_since + end_after:
            self._end("stuck", now)

    def _free_blocked_jobs(self, blocked: BlockedLoop, now: float) -> float:
        end_at = blocked.end_at(len(self.jobs.running), self._config.grace)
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

    def retire(self) -> None:
        """Give the runner nothing more, and take back what it has not started."""
        if not self.retired:
            self.retired = True
            self.process.send(protocol.RECALL)
            if not self.ready:
                self.jobs.release_waiting()

    def shut_down(self) -> None:
        """The grace is over. What still runs is killed, and goes back to its queue at no cost."""
        if self.jobs.running and not self._ended_for:
            self._ended_for, self._kill_at = "shutdown", 0.0

    def _record_death(self) -> None:
        self.gone, self.crashed = True, not self._ended_for
        if self.crashed:
            pid, how = self.process.pid, self.process.how_it_ended()
            running = self.jobs.running.values()
            fails_a_job = any(not (job.outcome or job.stop_reason) for job in running)
            extra = {logs.ABOUT_FAILURE: 1} if fails_a_job else {}
            logs.logger.error("Runner %d %s.", pid, how, extra=extra)
            if not self.ready:
                self._slow_start.report_death()
        if self.jobs.running:  # Their subprocesses must not go on beside their next attempts.
            self.process.kill_descendants()
        self.jobs.record_death(self._ended_for, self._blocked)
        self.process.close()

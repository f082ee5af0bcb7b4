"""A runner's threads: the main one reads the coordinator's commands, and the others run jobs."""

import itertools
import os
import resource
import select
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from django_leasejobs.core import default_output, registry
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.execution.lifespan import Lifespan
from django_leasejobs.execution.loop_blocks import LOOK_EVERY
from django_leasejobs.execution.run_job import run_job
from django_leasejobs.store.claim import Claim, Lease, lease_of
from django_leasejobs.worker import protocol
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.protocol import Message

from .block_reports import BlockReports
from .checkpoints import Checkpoints
from .cleanup import ThreadCleaner
from .crew import Crew, exit_if_forked
from .log_sender import LogSender
from .loop_jobs import LoopJobs
from .quick_jobs import PAUSE, QUICK, QUICK_FAILURE, QuickJobs
from .reports import NOT_STARTED, Reports, pack_final
from .shared_threads import SharedThreads
from .shortages import Shortages
from .start_gate import StartGate

_PROGRESS_EVERY = 0.5

# In place of a job: async jobs have work for a thread.
_SERVE_THE_LOOP = ()


class Runner:
    def __init__(self, config: WorkerConfig, reports: int, lifespan: Lifespan) -> None:
        self._config, self._lifespan, self._pid = config, lifespan, os.getpid()
        self.reports = Reports(reports)
        self._send, self._send_one = self.reports.send_as, self.reports.send
        # Each job with the monotonic time by which it must start. None only wakes a thread.
        self._waiting: SimpleQueue[tuple[float, Claim] | tuple[()] | None] = SimpleQueue()
        self.running: dict[Lease, RunningJob] = {}
        self._checkpoints, self.gate = Checkpoints(self._send_one), StartGate()
        self._progress_sent: dict[Lease, object] = {}
        self._logs = LogSender(self._send_one)
        spare = bool(config.async_concurrency)
        self._crew = Crew(config.concurrency, config.db_timeout, self._work, spare=spare)
        request_thread = partial(self._waiting.put, _SERVE_THE_LOOP)
        self._shared_threads = SharedThreads(
            lambda: self._crew.size, request_thread, self._waiting.qsize
        )
        self._loop_jobs = LoopJobs(self, self._shared_threads) if spare else None
        self._block_reports = BlockReports(self.reports, self.running)
        self._blockers: set[str] = set()
        self._shortages = Shortages(self._crew, self._send_one)
        # The handlers whose options the coordinator has been told.
        self._handlers = {name: registry.require(name) for name in registry.names()}
        self._starts = itertools.count(1)
        self._accepting = True
        self._quick_jobs = QuickJobs(self.running)

    # The main thread.

    def serve(self, commands: int) -> None:
        self._staff()
        options = {name: protocol.pack_options(h.options) for name, h in self._handlers.items()}
        self._send_one((protocol.READY, options))
        reader, poll, progress_due, look_due = protocol.Reader(), select.poll(), 0.0, 0.0
        poll.register(commands, select.POLLIN)
        while True:
            if poll.poll(max(min(progress_due, look_due) - time.monotonic(), 0) * 1000):
                if not (data := os.read(commands, 1 << 16)):
                    os.killpg(0, signal.SIGKILL)  # The coordinator is gone, and so are the leases.
                for message in reader.feed(data):
                    if message == (protocol.EXIT,):
                        return
                    self._obey(message)
            if time.monotonic() >= progress_due:
                progress_due = time.monotonic() + _PROGRESS_EVERY
                self._send_progress()
                self._logs.send_changed(self.running.copy().values())
                self._staff()
            if time.monotonic() >= look_due:
                self._look_at_loop()
                look_due = time.monotonic() + LOOK_EVERY

    def _look_at_loop(self) -> None:
        if self._loop_jobs:
            self._loop_jobs.flush()
        self._block_reports.look()

    def _staff(self) -> None:
        """Bring the number of threads to the crew's size."""
        if not self._crew.fill():
            self._send_one((protocol.SHORT, "threads", time.monotonic(), False))
        # Idle threads wake in turn, and those that are too many end.
        for _ in range(len(self._crew.cleaners) if self._crew.has_too_many() else 0):
            self._waiting.put(None)

    def _obey(self, message: Message) -> None:
        match message:
            case (protocol.JOBS, start_by, rows):
                for row in rows:
                    self._waiting.put((start_by, tuple.__new__(Claim, row)))
            case (protocol.LOOP_JOBS, start_by, rows):
                self._give_to_loop(start_by, [tuple.__new__(Claim, row) for row in rows])
            case (protocol.BLOCKERS, names):
                self._blockers = names
            case (protocol.STOP, lease, reason):
                self.gate.withdraw(lease)
                if job := self.running.get(lease):
                    job.request_stop(reason)
                    if reason == "lost":
                        self._checkpoints.answer(lease, None)
                    loop_threads = (job.loop_thread,) if job.own_loop and job.loop_thread else ()
                    self._send_one((protocol.STOPPING, lease, loop_threads))
            case (protocol.SAVED, lease, refusal):
                self._checkpoints.answer(lease, refusal)
            case (protocol.RECALL,):
                self._accepting = False
                self._release_waiting()
            case (protocol.LIMIT, threads, alone, connection_limit):
                self._crew.size = threads
                self._shortages.set_limits(connection_limit, alone=alone)
                if not threads:
                    self._release_waiting()
                self._staff()
            case (protocol.RECONNECT,):
                for cleaner in list(self._crew.cleaners.values()):
                    cleaner.cut_jobs_connection()

    def _give_to_loop(self, start_by: float, claims: list[Claim]) -> None:
        assert self._loop_jobs is not None
        jobs = []
        for claim in claims:
            # Another runner may have found the handler, or have other code for it.
            handler = self._handlers.get(claim.name) or self._find(claim.name)
            if handler and handler.options.needs_no_thread:
                jobs.append((claim, handler))
            else:
                self._send_one((protocol.FINISHED, claim.lease, NOT_STARTED, 0.0))
        self._loop_jobs.give(start_by, jobs)

    def job_for_loop(self, claim: Claim, began: float) -> RunningJob:
        job = RunningJob(claim, self._checkpoints.store)
        job.check_shortage = self._shortages.checker(None, began)
        job.withdraw_outcome = self.reports.withdraw
        return job

    def _release_waiting(self) -> None:
        for _ in range(self._waiting.qsize()):
            with suppress(Empty):
                if waiting := self._waiting.get_nowait():
                    self._send_one((protocol.FINISHED, waiting[1].lease, NOT_STARTED, 0.0))
                elif waiting is not None:
                    self._waiting.put(waiting)

    def _send_progress(self) -> None:
        now = {lease: job.progress for lease, job in self.running.copy().items()}
        for lease, progress in now.items():
            if progress and progress != self._progress_sent.get(lease):
                self._send_one((protocol.PROGRESS, lease, *progress))
        self._progress_sent = dict(now)

    # The other threads: each runs one job after another.

    def _work(self, number: int, cleaner: ThreadCleaner) -> None:
        if number == 0:
            self._shared_threads.serve_as_spare(cleaner)
            return
        thread = threading.get_ident()
        unsent: list[Message] = []
        gate = self.gate
        while cleaner.thread_is_clean and number <= self._crew.size:
            try:
                waiting = self._waiting.get(block=not unsent)
            except Empty:
                self._send(unsent, number)
                continue
            if not waiting:
                if unsent:
                    self._send(unsent, number)
                if waiting is None:
                    time.sleep(PAUSE)  # Leave the other wake-ups to the other threads.
                else:
                    self._shared_threads.serve(cleaner)
                continue
            start_by, claim = waiting
            lease, began = lease_of(claim), time.monotonic()
            if began <= start_by and gate.is_open(lease, start_by) and self.may_start(unsent):
                job = self.running[lease] = RunningJob(claim, self._checkpoints.store)
                # One write carries the last outcome and this start. The clock is read again after
                # it, so a job that the coordinator has not heard of by `start_by` never starts.
                unsent.append((protocol.STARTED, lease, began, thread))
                self._send(unsent, number)
                if time.monotonic() <= start_by and gate.is_open(lease, start_by):
                    ended = self._run(job, lease, cleaner, began, unsent)
                    del self.running[lease]
                    quick = QUICK if job.error is None else QUICK_FAILURE
                    if ended - began < quick and self._quick_jobs.should_pause(number, ended):
                        self._send(unsent, number)
                        self._quick_jobs.pause(quick)
                    continue
                del self.running[lease]
            unsent.append((protocol.FINISHED, lease, NOT_STARTED, 0.0))
        self._send(unsent, number)

    def _run(
        self, job: RunningJob, lease: Lease, cleaner: ThreadCleaner, began: float,
        unsent: list[Message],
    ) -> float:  # fmt: skip
        """Run the job, and add its reports to `unsent`. Return when it ended."""
        claim = job.claim
        if (handler := self._handlers.get(claim.name) or self._find(claim.name)) is None:
            unsent.append((protocol.FINISHED, lease, NOT_STARTED, 0.0))
            return time.monotonic()
        context = cleaner.before_job(began)
        job.check_shortage = self._shortages.checker(cleaner, began)
        job.withdraw_outcome = self.reports.withdraw
        if self._blockers:
            job.own_loop = claim.name in self._blockers
        if claim.isolated:
            job.after_logging = self._logs.send_at_once
        outcome = context.run(run_job, job, handler, self.reports.returned)
        exit_if_forked(self._pid)
        if job.sent_outcome is None and cleaner.must_reset_session():
            self.reports.returned(job, outcome, None)
        cleaner.after_job(claim)
        ended = time.monotonic()
        self.gate.job_took(ended - began)
        if job.progress:
            unsent.append((protocol.PROGRESS, lease, *job.progress))
        unsent.append((protocol.FINISHED, lease, pack_final(job, outcome), ended - began))
        if self._config.max_memory:
            self.check_memory(unsent)
        return ended

    def check_memory(self, unsent: list[Message]) -> None:
        if (limit := self._config.max_memory) and self._accepting and _megabytes() > limit:
            self._retire(unsent, f"uses more than {limit} MB")

    def _find(self, name: str) -> HandlerSpec | None:
        """Look a handler up for the first time, which may import a task's module."""
        handler = registry.find(name)
        self._send_one((protocol.OPTIONS, name, handler and protocol.pack_options(handler.options)))
        if handler:
            self._lifespan.start()
            self._handlers[name] = handler
            default_output.show_info(handler.func.__module__, self._config.verbosity)
        return handler

    def may_start(self, unsent: list[Message]) -> bool:
        if self._accepting and (limit := self._config.max_jobs):
            if (number := next(self._starts)) == limit:
                self._retire(unsent, f"has started {limit:,} jobs")
            return number <= limit
        return self._accepting

    def _retire(self, unsent: list[Message], why: str) -> None:
        self._accepting = False
        unsent.append((protocol.FULL, why))


def _megabytes() -> float:
    """The memory that this process has resident, or on macOS the most that it has had."""
    if sys.platform == "linux":
        with suppress(OSError):  # There may be no descriptor to spare.
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            return pages * resource.getpagesize() / 2**20
        return 0.0
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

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
from pathlib import Path
from queue import Empty, SimpleQueue

from django_leasejobs.core import default_output, registry
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.execution.lifespan import Lifespan
from django_leasejobs.execution.run_job import run_job
from django_leasejobs.store.claim import Claim, Lease
from django_leasejobs.store.outcomes import Outcome, Released
from django_leasejobs.worker import protocol
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.protocol import Message

from .checkpoints import Checkpoints
from .cleanup import ThreadCleaner
from .crew import Crew, exit_if_forked
from .log_sender import LogSender
from .shortages import Shortages
from .start_gate import StartGate

_PROGRESS_EVERY = 0.5
_QUICK_JOB = 0.0001
_YIELD_FOR = 0.02
_NOT_STARTED = protocol.pack_outcome(Released(started=False))


class Runner:
    def __init__(self, config: WorkerConfig, reports: int, lifespan: Lifespan) -> None:
        self._lifespan = lifespan
        self._config, self._reports, self._pid = config, reports, os.getpid()
        # Each job with the monotonic time by which it must start. None only wakes a thread.
        self._waiting: SimpleQueue[tuple[float, Claim] | None] = SimpleQueue()
        self._running: dict[Lease, RunningJob] = {}
        self._checkpoints, self._gate = Checkpoints(self._send_one), StartGate()
        self._progress_sent: dict[Lease, object] = {}
        self._logs = LogSender(self._send_one)
        self._crew = Crew(config.concurrency, config.db_timeout, self._work)
        self._shortages = Shortages(self._crew, self._send_one)
        # The handlers whose options the coordinator has been told.
        self._handlers = {name: registry.require(name) for name in registry.names()}
        self._starts = itertools.count(1)
        self._accepting = True
        self._quick_thread, self._quick_at = 0, 0.0
        self._sending, self._sending_large = threading.Lock(), threading.Lock()

    # The main thread.

    def serve(self, commands: int) -> None:
        self._staff()
        options = {name: protocol.pack_options(h.options) for name, h in self._handlers.items()}
        self._send_one((protocol.READY, options))
        reader, poll, progress_due = protocol.Reader(), select.poll(), 0.0
        poll.register(commands, select.POLLIN)
        while True:
            if poll.poll(_PROGRESS_EVERY * 1000):
                if not (data := os.read(commands, 1 << 20)):
                    os.killpg(0, signal.SIGKILL)  # The coordinator is gone, and so are the leases.
                for message in reader.feed(data):
                    if message == (protocol.EXIT,):
                        return
                    self._obey(message)
            if time.monotonic() >= progress_due:
                progress_due = time.monotonic() + _PROGRESS_EVERY
                self._send_progress()
                self._logs.send_changed(self._running.copy().values())
                self._staff()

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
            case (protocol.STOP, lease, reason):
                self._gate.withdraw(lease)
                if job := self._running.get(lease):
                    job.request_stop(reason)
                    if reason == "lost":
                        self._checkpoints.answer(lease, None)
                    loop_threads = [job.loop_thread] if job.loop_thread else []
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

    def _release_waiting(self) -> None:
        with suppress(Empty):
            while True:
                if waiting := self._waiting.get_nowait():
                    _, claim = waiting
                    self._send_one((protocol.FINISHED, claim.lease, _NOT_STARTED, 0.0))

    def _send_progress(self) -> None:
        now = {lease: job.progress for lease, job in self._running.copy().items()}
        for lease, progress in now.items():
            if progress and progress != self._progress_sent.get(lease):
                self._send_one((protocol.PROGRESS, lease, *progress))
        self._progress_sent = dict(now)

    # The other threads: each runs one job after another.

    def _work(self, number: int, cleaner: ThreadCleaner) -> None:
        thread = threading.get_ident()
        unsent: list[Message] = []
        gate = self._gate
        while cleaner.thread_is_clean and number <= self._crew.size:
            try:
                waiting = self._waiting.get(block=not unsent)
            except Empty:
                self._send(unsent, number)
                continue
            if waiting is None:
                time.sleep(_YIELD_FOR)  # Leave the other wake-ups to the other threads.
                continue
            start_by, claim = waiting
            lease, began = claim.lease, time.monotonic()
            if began <= start_by and gate.is_open(lease, start_by) and self._may_start(unsent):
                job = self._running[lease] = RunningJob(claim, self._checkpoints.store)
                # One write carries the last outcome and this start. The clock is read again after
                # it, so a job that the coordinator has not heard of by `start_by` never starts.
                unsent.append((protocol.STARTED, lease, began, thread))
                self._send(unsent, number)
                if time.monotonic() <= start_by and gate.is_open(lease, start_by):
                    self._run(job, cleaner, began, unsent)
                    del self._running[lease]
                    self._yield_if_quick(number, began, unsent)
                    continue
                del self._running[lease]
            unsent.append((protocol.FINISHED, lease, _NOT_STARTED, 0.0))
        self._send(unsent, number)

    def _run(
        self, job: RunningJob, cleaner: ThreadCleaner, began: float, unsent: list[Message]
    ) -> None:
        if (handler := self._handlers.get(job.claim.name) or self._find(job.claim.name)) is None:
            unsent.append((protocol.FINISHED, job.claim.lease, _NOT_STARTED, 0.0))
            return
        context = cleaner.before_job(began)
        job.check_shortage = self._shortages.checker(cleaner, began)
        job.withdraw_outcome = self._withdraw
        if job.claim.isolated:
            job.after_logging = self._logs.send_at_once
        outcome = context.run(run_job, job, handler, self._report_early)
        exit_if_forked(self._pid)
        if not job.outcome_sent and cleaner.must_reset_session():
            self._report_early(job, outcome, None)
        cleaner.after_job(job.claim)
        seconds, lease = time.monotonic() - began, job.claim.lease
        self._gate.job_took(seconds)
        if job.progress:
            unsent.append((protocol.PROGRESS, lease, *job.progress))
        unsent.append((protocol.FINISHED, lease, protocol.pack_outcome(outcome), seconds))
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

    def _report_early(self, job: RunningJob, outcome: Outcome, error: BaseException | None) -> None:
        exit_if_forked(self._pid, error)
        job.outcome_sent = True
        self._send_one((protocol.RETURNED, job.claim.lease, protocol.pack_outcome(outcome)))

    def _withdraw(self, job: RunningJob) -> None:
        self._send_one((protocol.WITHDRAWN, job.claim.lease))

    def _yield_if_quick(self, number: int, began: float, unsent: list[Message]) -> None:
        """Tuning: with very quick jobs, threads only pass the GIL around, so all but one pause."""
        now = time.monotonic()
        if now - began > _QUICK_JOB:
            return
        if self._quick_thread == number or now - self._quick_at > 5 * _QUICK_JOB:
            self._quick_thread, self._quick_at = number, now
        else:
            self._send(unsent, number)
            time.sleep(_YIELD_FOR)

    def _may_start(self, unsent: list[Message]) -> bool:
        if self._accepting and (limit := self._config.max_jobs):
            if (number := next(self._starts)) == limit:
                self._retire(unsent, f"has started {limit:,} jobs")
            return number <= limit
        return self._accepting

    def _retire(self, unsent: list[Message], why: str) -> None:
        self._accepting = False
        unsent.append((protocol.FULL, why))

    def _send_one(self, message: Message) -> None:
        """Send from a thread that has no sender number of its own."""
        with self._sending:
            self._send([message], 0)

    def _send(self, messages: list[Message], sender: int) -> None:
        frames = protocol.frames(messages, sender)
        if len(frames) == 1:
            os.write(self._reports, frames[0])
        else:
            with self._sending_large:  # So the coordinator holds one unfinished message at most.
                for frame in frames:
                    os.write(self._reports, frame)
        messages.clear()


def _megabytes() -> float:
    """The memory that this process has resident, or on macOS the most that it has had."""
    if sys.platform == "linux":
        with suppress(OSError):  # There may be no descriptor to spare.
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            return pages * resource.getpagesize() / 2**20
        return 0.0
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

"""The main thread: it runs each job that it is given, and reports as a runner process does."""

import math
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from django_leasejobs.core import default_output, meta, registry
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.running_job import RunningJob, Stopped
from django_leasejobs.execution.lifespan import Lifespan
from django_leasejobs.execution.run_job import run_job
from django_leasejobs.store.claim import Claim
from django_leasejobs.store.outcomes import Outcome, Released, Succeeded
from django_leasejobs.worker import protocol
from django_leasejobs.worker.runner.checkpoints import Checkpoints
from django_leasejobs.worker.runner.cleanup import ThreadCleaner
from django_leasejobs.worker.runner.crew import exit_if_forked

from .interrupt import Interrupter

# On Windows, Ctrl-C does not end a wait for a queue.
_LONGEST_WAIT = 0.25
# Python's audit events for `breakpoint()`, and for any use of pdb or a debugger built on it.
_DEBUGGING = frozenset({"builtins.breakpoint", "pdb.Pdb"})


@dataclass(slots=True, kw_only=True)
class Attempt:
    """A job from its claim to its outcome. Its times are monotonic."""

    job: RunningJob
    # Set once the handler has ended, while its log handlers and receivers may still be running.
    outcome: Outcome | None = None
    times_out_at: float = math.inf
    asked_at: float = math.inf
    interrupted_at: float = math.inf
    grace_is_over: bool = False
    # It has outlasted its interruption.
    stuck: bool = False


class MainThreadRunner:
    def __init__(
        self, cleaner: ThreadCleaner, lifespan: Lifespan, wake: Callable[[], None], verbosity: int
    ) -> None:
        self._lifespan = lifespan
        self.cleaner, self.interrupter = cleaner, Interrupter()
        self.checkpoints = Checkpoints(self.report)
        # Messages of `protocol`, with outcomes and options as they are.
        self.reports: SimpleQueue[protocol.Message] = SimpleQueue()
        self.attempt: Attempt | None = None
        self._waiting: SimpleQueue[Attempt | None] = SimpleQueue()
        self._wake, self._verbosity, self._pid = wake, verbosity, os.getpid()
        self._seen = set(registry.names())

    def give(self, claim: Claim) -> Attempt:
        attempt = Attempt(job=RunningJob(claim, self.checkpoints.store))
        self._waiting.put(attempt)
        return attempt

    def end(self) -> None:
        self._waiting.put(None)

    def report(self, message: protocol.Message) -> None:
        self.reports.put(message)
        self._wake()

    def serve(self) -> None:
        """Run jobs until `end` is called."""
        sys.addaudithook(self._notice_debugger)
        while attempt := self._next():
            job, began = attempt.job, time.monotonic()
            self.attempt = attempt
            handler = self._find(job.claim.name)
            outcome = self._run(attempt, handler) if handler else Released(started=False)
            self.attempt = None
            self.report((protocol.FINISHED, job, outcome, time.monotonic() - began))

    def _find(self, name: str) -> HandlerSpec | None:
        """Look a handler up, which may import a task's module. Report one that is new."""
        handler = registry.find(name)
        if name not in self._seen:
            self.report((protocol.OPTIONS, name, handler and handler.options))
            if handler:
                self._lifespan.start()
                self._seen.add(name)
                default_output.show_info(handler.func.__module__, self._verbosity)
        return handler

    def _next(self) -> Attempt | None:
        while True:
            with suppress(Empty):
                return self._waiting.get(timeout=_LONGEST_WAIT)

    def _run(self, attempt: Attempt, handler: HandlerSpec) -> Outcome:
        job, interrupter = attempt.job, self.interrupter
        context = self.cleaner.before_job(time.monotonic())
        if job.stop_reason:
            return Released(started=False)
        options = meta.options_for(job.claim.meta, handler.options)
        attempt.times_out_at = time.monotonic() + (options.timeout or math.inf)
        self.report((protocol.STARTED, job.claim, options))
        job.withdraw_outcome = lambda _: setattr(attempt, "outcome", None)
        try:
            interrupter.in_handler = job
            outcome = context.run(run_job, job, handler, self._handler_ended)
            interrupter.in_handler = None
        except Stopped:  # The interruption came just before the handler, or just after.
            outcome = Released(started=True)
        exit_if_forked(self._pid)
        attempt.outcome = outcome
        interrupter.take_signals()
        self.cleaner.after_job(job.claim)
        if interrupted := interrupter.interrupted is job:
            self.cleaner.close()  # A statement may be half done.
        if interrupted or not self.cleaner.thread_is_clean:
            self.cleaner.enter_thread()  # The main thread cannot be replaced.
        if interrupted and job.stop_reason != "timeout" and not isinstance(outcome, Succeeded):
            return Released(started=True)  # Whatever its unwinding raised is not its own failure.
        return outcome

    def _handler_ended(
        self, job: RunningJob, outcome: Outcome, error: BaseException | None
    ) -> None:
        self.interrupter.in_handler = None
        if self.attempt:
            self.attempt.outcome = outcome
        exit_if_forked(self._pid, error)

    def _notice_debugger(self, event: str, details: object) -> None:
        if event in _DEBUGGING and (attempt := self.attempt):
            attempt.times_out_at = math.inf

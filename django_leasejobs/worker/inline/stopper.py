"""Stopping the job: it is asked, then interrupted, and if it must not go on, the process ends.

It has a thread of its own, since the coordinator's loop may be waiting for a silent database.
"""

import logging
import math
import os
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn

from django.db import connections

from django_leasejobs import conf
from django_leasejobs.core import logs
from django_leasejobs.db.connections import is_postgres
from django_leasejobs.store.claim import Claim, Lease
from django_leasejobs.store.outcomes import Released
from django_leasejobs.worker import protocol
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.stop_times import escalation, notice

from .runner import Attempt, MainThreadRunner

_TICK = 0.05
# How long an interrupted handler has for its `finally` blocks, and how long at the very least.
_UNWIND_WITHIN, _LEAST_UNWIND = 2.0, 0.2


class Stopper:
    def __init__(
        self, config: WorkerConfig, runner: MainThreadRunner, safe_until: Mapping[Lease, float]
    ) -> None:
        self._config, self._runner, self._safe_until = config, runner, safe_until
        # Whatever keeps a worker from renewing on SQLite keeps the others from taking over too.
        self._can_be_cut_off = is_postgres(connections[conf.alias()])
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="stopper", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._closed.wait(_TICK):
            if attempt := self._runner.attempt:
                now, lease_ends = time.monotonic(), self._lease_ends(attempt.job.claim)
                self._ask(attempt, now, lease_ends)
                self._interrupt(attempt, now, lease_ends)
                self._give_up(attempt, now, lease_ends)

    def _lease_ends(self, claim: Claim) -> float:
        """When a job that must not overlap its successor has to be gone."""
        if not claim.must_not_overlap:
            return math.inf
        if (end := self._safe_until.get(claim.lease)) is None:  # It has gone to another worker.
            return -math.inf
        return end if self._can_be_cut_off else math.inf

    def _ask(self, attempt: Attempt, now: float, lease_ends: float) -> None:
        job = attempt.job
        if job.stop_reason is None:
            if now >= attempt.times_out_at:
                job.request_stop("timeout")
            elif now >= lease_ends - notice(self._config.lease):
                job.request_stop("lost")
                self._runner.checkpoints.answer(job.claim.lease, None)
            elif attempt.grace_is_over:
                job.request_stop("shutdown")
        if job.stop_reason:
            attempt.asked_at = min(attempt.asked_at, now)

    def _interrupt(self, attempt: Attempt, now: float, lease_ends: float) -> None:
        _, end_after = escalation(self._config.grace)
        due = min(attempt.asked_at + end_after, lease_ends - notice(self._config.lease) / 2)
        if attempt.interrupted_at == math.inf and (now >= due or attempt.grace_is_over):
            attempt.interrupted_at = now
            # An async handler has been cancelled. Interrupted, it would go on beside the next job.
            if attempt.job.cancel_task is None:
                self._runner.interrupter.interrupt(attempt.job)

    def _give_up(self, attempt: Attempt, now: float, lease_ends: float) -> None:
        job, claim = attempt.job, attempt.job.claim
        overdue = now >= attempt.interrupted_at + _UNWIND_WITHIN
        expired = now >= max(lease_ends - _TICK, attempt.interrupted_at + _LEAST_UNWIND)
        may_overlap = claim.must_not_overlap and attempt.outcome is None
        if may_overlap and (expired or (overdue and attempt.grace_is_over)):
            why = "does not stop, and must not overlap its next attempt, so the worker ends"
            exit_now(1, f"{claim.name} #{claim.id} {why}.\n")
        if overdue and attempt.grace_is_over:
            outcome = attempt.outcome or Released(started=True)
            self._runner.report((protocol.FINISHED, job, outcome, 0.0))
        if overdue and not attempt.stuck:
            attempt.stuck = True
            text = "does not stop, and no other job can run here. Press Ctrl-C twice to end it"
            ending = "does not stop, so it ends with the worker"
            logs.log_job(claim, logging.ERROR, ending if attempt.grace_is_over else text)


def exit_now(status: int, last_words: str = "") -> NoReturn:
    """End the process under a handler that will not return."""

    def flush() -> None:
        with suppress(Exception):
            sys.stderr.write(last_words)
            sys.stderr.flush()
            sys.stdout.flush()

    thread = threading.Thread(target=flush, daemon=True)  # The output may be blocked.
    thread.start()
    thread.join(_TICK)
    os._exit(status)

"""A worker's part in one attempt, played by the test's own thread."""

import asyncio
import contextvars
import time

from django.dispatch import Signal

from django_leasejobs import conf, signals
from django_leasejobs.core import registry
from django_leasejobs.core.running_job import RunningJob, running
from django_leasejobs.models import Job
from django_leasejobs.store.claim import Claim, ClaimingWorker
from django_leasejobs.store.finish import Setback
from django_leasejobs.values.text import suggestion
from django_leasejobs.worker import blame, telling
from django_leasejobs.worker.execution import execute
from django_leasejobs.worker.ledger import Ledger

from .autocommit import roll_back_what_is_open

# What a handler may raise, as against what a test runner raises to end a test.
_HANDLERS_OWN = (Exception, SystemExit, asyncio.CancelledError)


class DrainError(AssertionError):
    """The jobs cannot be run to their end."""


class _InlineLedger(Ledger):
    def _announce(self, signal: Signal, claim: Claim, **details: object) -> None:
        # Another thread would not see the test's data.
        signals.send(signal, telling.info(claim), **details)


class InlineWorker:
    def __init__(self, *, follow_retries: bool) -> None:
        if running.get() is not None:
            raise DrainError("A handler cannot run other jobs. Enqueue them, and let it return.")
        self.claimant = ClaimingWorker("test", conf.config().lease)
        self._follow_retries = follow_retries
        self._ledger = _InlineLedger(self.claimant)

    def attempt(self, claim: Claim, *, forget_success: bool = False) -> bool:
        """Run a claimed job and store its outcome. Return whether its handler was called."""
        ledger, job = self._ledger, RunningJob(claim, self._store_checkpoint)
        failures: list[BaseException] = []
        ledger.hold([claim])
        ledger.started(claim)
        began = time.monotonic()
        outcome = contextvars.copy_context().run(execute, job, failures.append)
        seconds, left_open = time.monotonic() - began, roll_back_what_is_open()
        if job.progress:
            ledger.progressed(claim.lease, *job.progress)
        if isinstance(outcome, Setback):
            retry_now = self._follow_retries and failures
            ledger.set_back(claim, outcome._replace(delay=0.0) if retry_now else outcome, seconds)
        elif forget_success and not outcome.stored:
            ledger.set_back(claim, blame.interrupted(claim))
        else:
            ledger.succeeded(claim, outcome.result, seconds, stored=outcome.stored)
        ledger.record()
        if failures and not (self._follow_retries and isinstance(failures[0], _HANDLERS_OWN)):
            raise failures[0]
        if left_open:
            raise DrainError(f"{claim.name} left a transaction open on {left_open[0]!r}.")
        if isinstance(outcome, Setback) and outcome.declined:
            raise not_taken(Job.objects.get(pk=claim.id))
        return not isinstance(outcome, Setback) or outcome.started

    def hand_back(self, claim: Claim) -> None:
        self._ledger.hold([claim])
        self._ledger.set_back(claim, blame.unstarted(claim))
        self._ledger.record()

    def _store_checkpoint(self, claim: Claim, text: str) -> None:
        self._ledger.checkpointed(claim.lease, text)
        self._ledger.record()


def not_taken(job: Job) -> DrainError:
    if (handler := registry.find(job.name)) is None:
        return DrainError(
            f"No handler takes the job {job}.{suggestion(job.name, registry.names())} "
            "Handlers belong in an app's jobs.py, or in a module named in LEASEJOBS['IMPORTS']."
        )
    why = handler.parameters.misfit(job.args, job.kwargs)
    return DrainError(f"No handler takes the job {job}: {why}")

"""Running one attempt and storing its outcome in the test's own thread."""

import asyncio
import atexit
import time
from dataclasses import replace
from functools import cache

from django.db import DatabaseError

from django_leasejobs import conf, signals
from django_leasejobs.core import logs, middleware, registry
from django_leasejobs.core.running_job import RunningJob, running
from django_leasejobs.exceptions import WorkflowChanged
from django_leasejobs.execution.lifespan import Lifespan
from django_leasejobs.execution.reporting import job_info
from django_leasejobs.execution.run_job import run_job
from django_leasejobs.models import Job
from django_leasejobs.store.claim import Claim, ClaimingWorker
from django_leasejobs.store.outcomes import Outcome, Released, Retrying, Succeeded
from django_leasejobs.values.text import suggestion
from django_leasejobs.worker.leases.held_leases import HeldLeases

from .autocommit import roll_back_what_is_open

# What a handler may raise. A test runner ends a test with other exceptions.
_HANDLER_ERRORS = (Exception, SystemExit, asyncio.CancelledError)


class DrainError(AssertionError):
    """The jobs cannot be run to their end."""


@cache
def _lifespan() -> Lifespan:
    """The tests' process is one runner, since a module's client lives as long as the process."""
    lifespan = Lifespan(in_tests=True)
    atexit.register(lifespan.end)
    return lifespan


class DrainWorker:
    def __init__(
        self, *, follow_retries: bool, keep_backoff: bool = False, check_replay: bool = False
    ) -> None:
        if running.get() is not None:
            raise DrainError("A handler cannot run other jobs. Enqueue them, and let it return.")
        logs.collect_records()
        self.identity = ClaimingWorker("test", conf.config().lease)
        self._follow_retries, self._check_replay = follow_retries, check_replay
        self._skip_backoff = follow_retries and not keep_backoff
        self._leases = HeldLeases(self.identity)

    def run(self, claim: Claim, *, forget_success: bool = False) -> bool:
        """Run a claimed job and store its outcome. Return whether its handler was called."""
        leases, job = self._leases, RunningJob(claim, self._store_checkpoint)
        if (handler := registry.find(claim.name)) is None:
            self.release(claim)
            raise no_handler_error(Job.objects.get(pk=claim.id))
        job.in_test, job.checks_replay = True, self._check_replay
        _lifespan().start()
        failures: list[BaseException] = []

        def keep_failure(job: RunningJob, outcome: Outcome, error: BaseException | None) -> None:
            if error is not None:
                failures.append(error)

        leases.add([claim])
        leases.started(claim, handler.options)
        began = time.monotonic()
        outcome = middleware.context_without_variables().run(run_job, job, handler, keep_failure)
        seconds, left_open = time.monotonic() - began, roll_back_what_is_open()
        if job.progress:
            leases.progressed(claim.lease, *job.progress)
        if isinstance(outcome, Retrying) and self._skip_backoff:
            outcome = replace(outcome, delay=0.0)
        elif isinstance(outcome, Succeeded) and forget_success and not outcome.stored:
            outcome = Released(started=True)
        leases.finished(claim, outcome, seconds)
        leases.write()
        for name, about, details in leases.take_news().signals:
            signals.send(getattr(signals, name), job_info(about), **details)
        if self._check_replay and failures and isinstance(failures[0], WorkflowChanged):
            raise DrainError(f"A workflow is not deterministic. {failures[0]}") from failures[0]
        if failures and not (self._follow_retries and isinstance(failures[0], _HANDLER_ERRORS)):
            raise failures[0]
        if left_open:
            raise DrainError(f"{claim.name} left a transaction open on {left_open[0]!r}.")
        if isinstance(outcome, Released) and outcome.declined:
            raise no_handler_error(Job.objects.get(pk=claim.id))
        return not isinstance(outcome, Released) or outcome.started

    def release(self, claim: Claim) -> None:
        self._leases.add([claim])
        self._leases.release_unstarted(claim)
        self._leases.write()

    def _store_checkpoint(self, claim: Claim, text: str) -> None:
        self._leases.checkpointed(claim.lease, text)
        self._leases.write()
        if refusal := self._leases.take_news().checkpointed.get(claim.lease):
            raise DatabaseError(refusal)


def no_handler_error(job: Job) -> DrainError:
    if (handler := registry.find(job.name)) is None:
        return DrainError(
            f"No handler takes the job {job}.{suggestion(job.name, registry.names())} "
            "Handlers belong in an app's jobs.py, or in a module named in LEASEJOBS['IMPORTS']."
        )
    why = handler.parameters.misfit(job.args, job.kwargs) or middleware.misfit(job.meta)
    return DrainError(f"No handler takes the job {job}: {why}")

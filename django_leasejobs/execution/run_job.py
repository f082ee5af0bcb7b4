"""One attempt, in three parts: prepare the call, invoke the handler, classify what it raised."""

import time
from collections.abc import Callable

from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.running_job import RunningJob, running
from django_leasejobs.store.outcomes import Outcome, Released, Retrying

from . import blame, reporting
from .classify import classify
from .invoke import NotStarted, invoke
from .prepare import prepare


def run_job(
    job: RunningJob,
    handler: HandlerSpec,
    on_outcome: Callable[[RunningJob, Outcome, BaseException | None], object],
) -> Outcome:
    """Run a claimed job and return its outcome. Whatever the handler does, this returns.

    Call it in a `contextvars` context of its own. Log handlers, signal receivers and a backoff
    function may hang, so before any of them runs, `on_outcome` gets the outcome so far and a
    failed attempt's exception.
    """
    claim, began = job.claim, time.monotonic()
    job.options = handler.options
    try:
        call = prepare(job, handler)
        if isinstance(call, Released):
            return call
        running.set(job)
        reporting.started(claim)
        value, success = invoke(job, call)
    except NotStarted:
        return Released(started=False)
    except BaseException as raised:
        # Inside `except`, so that log handlers and signal receivers see sys.exc_info().
        outcome, error = classify(job, raised)
        on_outcome(job, outcome, None if isinstance(outcome, Released) else error)
        if isinstance(outcome, Released):
            reporting.released(job, error)
            return outcome
        if isinstance(outcome, Retrying):
            outcome = blame.with_own_backoff(claim, job.options, outcome)
        reporting.failed(claim, job.options, outcome, error)
        return outcome
    if job.warning or reporting.reports_success():
        on_outcome(job, success, None)
        reporting.succeeded(job, value, began)
    return success

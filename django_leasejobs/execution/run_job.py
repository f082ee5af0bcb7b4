"""One attempt, in three parts: prepare the call, invoke the handler, classify what it raised."""

import time
from collections.abc import Callable

from django_leasejobs.core import registry
from django_leasejobs.core.running_job import RunningJob, running
from django_leasejobs.store.outcomes import Outcome, Released

from . import reporting
from .classify import classify
from .invoke import NotStarted, invoke
from .prepare import decline, prepare


def run_job(job: RunningJob, on_failure: Callable[[BaseException], object]) -> Outcome:
    """Run a claimed job and return its outcome. Whatever the handler does, this returns.

    Call it in a `contextvars` context of its own. `on_failure` gets a failed attempt's exception.
    """
    claim, began = job.claim, time.monotonic()
    if (handler := registry.find(claim.name)) is None:
        return decline(claim, "unknown handler")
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
        if isinstance(outcome, Released):
            reporting.released(job, error)
        else:
            reporting.failed(claim, job.options, outcome, error)
            on_failure(error)
        return outcome
    reporting.succeeded(claim, value, began)
    return success

"""One attempt, in three parts: prepare the call, invoke the handler, classify what it raised."""

import logging
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager

from django_leasejobs import conf
from django_leasejobs.core import logs, meta, observers
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.running_job import RunningJob, running
from django_leasejobs.store.outcomes import Outcome, Released, Retrying

from . import around, blame, reporting
from .classify import classify
from .invoke import NotStarted, invoke
from .kept_logs import with_log
from .prepare import prepare

OnOutcome = Callable[[RunningJob, Outcome, BaseException | None], object]
Call = Callable[[], object]
# An attempt that pauses once. It yields the handler's call, and is sent the call to invoke.
Steps = Generator[Call, Call, Outcome]


def run_job(job: RunningJob, handler: HandlerSpec, on_outcome: OnOutcome) -> Outcome:
    """Run a claimed job and return its outcome. Whatever the handler does, this returns.

    Call it in a `contextvars` context of its own. Log handlers, signal receivers and a backoff
    function may hang, so before any of them runs, `on_outcome` gets the outcome so far and a
    failed attempt's exception.
    """
    if conf.config().middleware or observers.active():
        steps = steps_of_attempt(job, handler, on_outcome)
        call = begin(steps)
        return resume(steps, call) if callable(call) else call
    # Tuning: with nothing around the attempt, it needs no generator.
    call = _prepared(job, handler, on_outcome, prepare)
    return _attempt(job, call, on_outcome) if callable(call) else call


def steps_of_attempt(job: RunningJob, handler: HandlerSpec, on_outcome: OnOutcome) -> Steps:
    """The attempt inside its observers and middleware. Drive it with `begin` and `resume`."""
    watching = observers.active()
    call = _prepared(job, handler, on_outcome, _prepare_untraced if watching else prepare)
    if not callable(call):
        return call
    if not watching:
        return (yield from _steps_in_middleware(job, call, on_outcome))
    with ExitStack() as stack:
        for observer in watching:
            stack.enter_context(_observed(observer, job))
        job.outcome = outcome = yield from _steps_in_middleware(job, call, on_outcome)
    return outcome


def begin(steps: Steps) -> Call | Outcome:
    """Go as far as the handler's call. An outcome means that the attempt has ended before it."""
    try:
        return next(steps)
    except StopIteration as ended:
        outcome: Outcome = ended.value
        return outcome


def resume(steps: Steps, call: Call) -> Outcome:
    try:
        steps.send(call)
    except StopIteration as ended:
        outcome: Outcome = ended.value
    return outcome


def _prepared(
    job: RunningJob,
    handler: HandlerSpec,
    on_outcome: OnOutcome,
    prepare: Callable[[RunningJob, HandlerSpec], Call | Released],
) -> Call | Outcome:
    job.options = meta.options_for(job.claim.meta, handler.options)
    try:
        call = prepare(job, handler)
    except BaseException as raised:
        return _failed(job, raised, on_outcome)
    running.set(job)
    return call


def _prepare_untraced(job: RunningJob, handler: HandlerSpec) -> Call | Released:
    with observers.untraced():
        return prepare(job, handler)


def _attempt(job: RunningJob, call: Call, on_outcome: OnOutcome) -> Outcome:
    began = time.monotonic()
    try:
        reporting.started(job)
        value, success = invoke(job, call)
    except BaseException as raised:
        return _failed(job, raised, on_outcome)
    if reporting.reports_success(job):
        on_outcome(job, success, None)
        reporting.succeeded(job, value, began)
    return success


def _steps_in_middleware(job: RunningJob, call: Call, on_outcome: OnOutcome) -> Steps:
    """`_attempt`, inside each `around`. They see the handler's error, but cannot undo it."""
    began = time.monotonic()
    # An outcome that no later error changes: the first failure, or a success that has committed.
    settled: Outcome | None = None
    first_error, has_middleware = None, bool(conf.config().middleware)
    try:
        with ExitStack() as stack:
            try:
                in_transaction = has_middleware and around.enter_all(job, stack)
                if job.changed_limit and (limit_key := job.changed_limit()):
                    return Released(started=False, limit_key=limit_key)
                reporting.started(job)
                value, success = invoke(job, (yield call))
            except BaseException as raised:
                settled, first_error = _failed(job, raised, on_outcome), raised
                raise
            if success.stored and not in_transaction:
                settled = success
            if reporting.reports_success(job):
                if not in_transaction:
                    on_outcome(job, success, None)
                reporting.succeeded(job, value, began)
                if settled is None and has_middleware and job.withdraw_outcome:
                    job.withdraw_outcome(job)  # An `around` may still fail.
    except BaseException as raised:
        if settled is None:
            return _failed(job, raised, on_outcome)
        if raised is not first_error:
            logs.log_job(job.claim, logging.ERROR, "had ended when its middleware failed", raised)
        return settled
    return success


def _failed(job: RunningJob, raised: BaseException, on_outcome: OnOutcome) -> Outcome:
    """Call it inside `except`, so that log handlers and signal receivers see sys.exc_info()."""
    if isinstance(raised, NotStarted):
        return Released(started=False)
    outcome, error = classify(job, raised)
    job.error, outcome = error, with_log(job, outcome)
    on_outcome(job, outcome, None if isinstance(outcome, Released) else error)
    if isinstance(outcome, Released):
        reporting.released(job, error)
        return outcome
    if isinstance(outcome, Retrying):
        outcome = blame.with_own_backoff(job.claim, job.options, outcome)
    reporting.failed(job, outcome, error)
    return outcome


@contextmanager
def _observed(observer: observers.Observer, job: RunningJob) -> Iterator[None]:
    """An observer's own error is logged, and the attempt goes on without the observer."""
    entered = False
    try:
        with observer.around(job):
            entered = True
            yield
    except Exception as error:
        logs.log_job(job.claim, logging.ERROR, "could not be traced", error)
    if not entered:
        yield

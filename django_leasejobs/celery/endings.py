"""How a Celery task's attempt ends.

What moves a canvas on is written in one transaction, behind the job's fence: the successors, the
chord's count, the result, and for a success the job's own end. However often the task has run,
only the attempt that commits this has any effect on its canvas.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from traceback import format_exc
from typing import Any, NoReturn

from celery import group, signature, states
from celery.exceptions import Ignore, Retry
from celery.utils.time import maybe_iso8601

from django_leasejobs import conf
from django_leasejobs.core import logs
from django_leasejobs.core.running_job import RunningJob, Stopped
from django_leasejobs.core.transactions import job_transaction
from django_leasejobs.db import database
from django_leasejobs.db.errors import is_outage
from django_leasejobs.store import celery_jobs, finish
from django_leasejobs.store.celery_jobs import Rewrite
from django_leasejobs.store.outcomes import NO_RESULT, Succeeded
from django_leasejobs.values import payloads

from . import chords, failures, hooks, messages, new_jobs
from .attempt import Attempt, reporting_failure
from .result_backend import ResultBackend


def succeed(attempt: Attempt, value: object, *, at_once: bool) -> None:
    """Store the success and send the successors. `at_once` commits it before this returns.

    Most tasks need no transaction: their worker stores many successes in one statement.
    """
    request, backend = attempt.request, attempt.task.backend
    keeps_result = not request.ignore_result
    result = _encoded(value) if keeps_result and value is not None else None
    # Whether AsyncResult can read the result from the job's row, with no state stored beside it.
    in_row = False
    if keeps_result and isinstance(backend, ResultBackend):
        is_exact = value is None or (result is not None and messages.is_plain(value))
        in_row = is_exact and not request.children
        at_once = at_once or not in_row or hooks.any_after_success(attempt.task)
    sends_more = (
        request.callbacks or request.chain or request.chord or attempt.retry or attempt.additions
    )
    if not (sends_more or at_once):
        if keeps_result and not in_row:
            backend.mark_as_done(request.id, value, request)
        attempt.job.success = NO_RESULT if result is None else Succeeded(result=result)
        return
    with _finishing(attempt, result):
        _send_successors(attempt, value)
        if keeps_result and not (in_row and not request.children):  # A successor is a child too.
            backend.mark_as_done(request.id, value, request)
        elif request.chord:
            backend.on_chord_part_return(request, states.SUCCESS, value)


def ignore(attempt: Attempt, reason: Ignore) -> None:
    """The job is done, but the task has no result, and its canvas stops or is handed on."""
    with _finishing(attempt, None):
        if isinstance(backend := attempt.task.backend, ResultBackend):
            backend.keep_state(attempt.request.id, attempt.job.claim.lease)
        if attempt.replacement:
            attempt.replacement()
        elif not (attempt.handed_on or attempt.retry):
            failures.end_chords_of_ignored(attempt.task.backend, attempt.request, reason)


def retry(attempt: Attempt, reason: Retry) -> float:
    """Give the job what `self.retry()` has sent. Return the seconds until its next attempt."""
    request, lease, sent = attempt.request, attempt.job.claim.lease, attempt.retry
    with _transaction(attempt):
        if sent is None:  # The task raised Retry by itself.
            when, has_lease = reason.when, celery_jobs.allow_rerun(lease)
        else:
            settings, data = sent.settings, sent.data
            expires = _new_expiry(request.expires, settings.expires)
            row = Rewrite(
                data.args, data.kwargs, data.meta, settings.queue, settings.priority, expires
            )
            when, has_lease = settings.run_at or 0, celery_jobs.rewrite(lease, row)
        if not has_lease:
            lease_lost(attempt.job)
        chords.count_additions(attempt)
        if failures.stores_errors(attempt.task, request):
            attempt.task.backend.mark_as_retry(
                request.id, reason.exc, format_exc(), request=request
            )
    if isinstance(when, datetime):
        return max(when.timestamp() - time.time(), 0.0)
    return float(attempt.task.default_retry_delay if when is None else when)


def _new_expiry(before: str | None, sent: object) -> datetime | None:
    """A retry repeats its message's expiry, but a revoke or a replay may have changed the job's."""
    if not isinstance(sent, datetime) or (before and maybe_iso8601(before) == sent):
        return None
    return sent


def fail(attempt: Attempt, error: Exception, traceback: str) -> None:
    """Store the exception, call the errbacks, and fail what waits for this task."""
    claim = attempt.job.claim
    try:
        with _transaction(attempt), reporting_failure(claim.lease):
            if not celery_jobs.mark_reported(claim.lease):
                lease_lost(attempt.job)
            _store_retry_and_additions(attempt)
            failures.report(attempt.task, attempt.request, error, traceback)
    except Exception as problem:  # The job dies of its own error, and `late_reports` tries again.
        if not is_outage(problem):
            logs.log_job(claim, logging.ERROR, "could not tell Celery of its failure", problem)


def lease_lost(job: RunningJob) -> NoReturn:
    job.stop_reason = "lost"
    raise Stopped


@contextmanager
def _transaction(attempt: Attempt) -> Iterator[None]:
    attempt.ending = True
    try:
        with job_transaction(database(), attempt.job, read_committed=True):
            yield
    finally:
        attempt.ending = False


@contextmanager
def _finishing(attempt: Attempt, result: str | None) -> Iterator[None]:
    """Mark the job done together with the block. If the lease is lost, the block does not run."""
    job, committed = attempt.job, []
    try:
        with _transaction(attempt):
            database().connection.on_commit(lambda: committed.append(True))
            if not finish.succeed([(*job.claim.lease, result)], wait=True):
                lease_lost(job)
            _store_retry_and_additions(attempt)
            yield
    except Exception as error:
        if not committed:
            raise
        logs.log_job(job.claim, logging.ERROR, "has committed, but an on_commit hook failed", error)
    job.success = Succeeded(result=result, stored=True)


def _store_retry_and_additions(attempt: Attempt) -> None:
    chords.count_additions(attempt)
    if attempt.retry:  # The task sent a retry and went on, so in Celery it would run again too.
        new_jobs.enqueue(attempt.retry)


def _send_successors(attempt: Attempt, value: object) -> None:
    request, app = attempt.request, attempt.task.app
    options: dict[str, Any] = {"parent_id": request.id, "root_id": request.root_id}
    if app.conf.task_inherit_parent_priority:
        options["priority"] = request.delivery_info.get("priority")
    callbacks = [signature(callback, app=app) for callback in request.callbacks or ()]
    single = [callback for callback in callbacks if not isinstance(callback, group)]
    if len(single) > 1:  # Celery's worker sends them as one group, and `children` shows that.
        callbacks = [each for each in callbacks if isinstance(each, group)]
        callbacks.append(group(single, app=app))
    for callback in callbacks:
        callback.apply_async((value,), **options)
    if request.chain:
        *rest, following = request.chain
        signature(following, app=app).apply_async((value,), chain=rest, **options)


def _encoded(value: object) -> str | None:
    with suppress(payloads.Unstorable):
        return payloads.encode(value, conf.config().max_payload)
    return None

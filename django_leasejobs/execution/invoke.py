"""The second part of an attempt: call the handler, in a transaction if it is atomic."""

import inspect
import logging
from collections.abc import Callable
from dataclasses import replace

from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS

from django_leasejobs import conf
from django_leasejobs.core import logs
from django_leasejobs.core.running_job import RunningJob, Stopped
from django_leasejobs.core.transactions import job_transaction
from django_leasejobs.db import database
from django_leasejobs.db.errors import is_locked
from django_leasejobs.store import finish
from django_leasejobs.store.outcomes import NO_RESULT, Succeeded
from django_leasejobs.values import payloads
from django_leasejobs.values.text import one_line

from .awaiting import await_from_thread
from .kept_logs import log_text


class NotStarted(Exception):
    """SQLite's write lock did not come free, so the atomic handler was never called."""


def invoke(job: RunningJob, call: Callable[[], object]) -> tuple[object, Succeeded]:
    """Return the handler's value and its outcome, or raise what the handler raised."""
    run = _call_atomically if job.options.atomic else _call
    value, success = run(job, call)
    if job.log and job.options.keep_logs:
        return value, replace(success, log_lines=log_text(job))
    return value, success


def _call(job: RunningJob, call: Callable[[], object]) -> tuple[object, Succeeded]:
    value = call()
    if value is not None and inspect.isawaitable(value):
        value = await_from_thread(job, value)
    if job.workflow:
        job.workflow.check_return()
    if job.success:
        return value, job.success
    if job.stop_noticed:
        raise Stopped
    return value, NO_RESULT if value is None else Succeeded(result=_encode_result(job, value))


def _call_atomically(job: RunningJob, call: Callable[[], object]) -> tuple[object, Succeeded]:
    """Mark the job done in the handler's transaction. If the lease is lost, all rolls back."""
    if conf.alias() != DEFAULT_DB_ALIAS:
        raise ImproperlyConfigured("atomic=True needs the jobs in the default database.")
    db, entered, committed = database(), False, []
    try:
        with job_transaction(db, job):
            entered = True
            db.connection.on_commit(lambda: committed.append(True))
            value, success = _call(job, call)
            db.check_unbroken()
            if not finish.succeed([(*job.claim.lease, success.result)], wait=True):
                job.stop_reason = "lost"
                raise Stopped
    except BaseException as error:
        if not entered and is_locked(error):
            raise NotStarted from None
        if not committed:
            raise
        logs.log_job(job.claim, logging.ERROR, "has committed, but an on_commit hook failed", error)
    return value, Succeeded(result=success.result, stored=True)


def _encode_result(job: RunningJob, value: object) -> str | None:
    """A result that cannot be stored is dropped. The job is done, and must not run again."""
    try:
        return payloads.encode(value, conf.config().max_payload)
    except Exception as error:
        why = error.about("it") if isinstance(error, payloads.Unstorable) else type(error).__name__
        job.warning = f"is done without its result: {one_line(why)}"
        return None

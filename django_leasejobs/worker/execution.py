"""Running one job, the same way in a runner's thread and in `testing.drain()`."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from types import CoroutineType
from typing import Any, NamedTuple

from asgiref.sync import async_to_sync
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS

from django_leasejobs import conf, signals
from django_leasejobs.core import logs, registry, tracing
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.running_job import RunningJob, Stopped, running
from django_leasejobs.core.transactions import job_transaction
from django_leasejobs.db import database
from django_leasejobs.db.errors import is_locked, is_outage
from django_leasejobs.exceptions import GiveUp, InvalidArguments, JobTimeout, Snooze
from django_leasejobs.store import finish
from django_leasejobs.store.claim import Claim, fetch
from django_leasejobs.store.finish import Setback
from django_leasejobs.values import payloads
from django_leasejobs.values.durations import describe
from django_leasejobs.values.text import one_line

from . import blame, errors, telling


class Success(NamedTuple):
    result: str | None
    # True when the handler's own transaction has already marked the job done.
    stored: bool


_PLAIN_SUCCESS = Success(None, stored=False)


class _Declined(Exception):
    """This code cannot take the call, whose shape is the argument. Newer code may."""


class _NoTurn(Exception):
    """SQLite's one write lock did not come free, so the handler was never entered."""


def execute(
    job: RunningJob, on_failure: Callable[[BaseException], object] | None = None
) -> Success | Setback:
    """Run a claimed job and say how it went. Whatever the handler does, this returns.

    Call it in a context of its own. `on_failure` is given the exception of a failed attempt.
    """
    claim = job.claim
    if (handler := registry.find(claim.name)) is None:
        return _decline(claim, f"{claim.name}(unknown handler)")
    began = time.monotonic()
    try:
        args, kwargs = _arguments(job, handler)
        if handler.limited and (key := _other_limit(claim, handler, args, kwargs)):
            return blame.unstarted(claim)._replace(limit_key=key)
        job.options = handler.options
        running.set(job)
        if signals.job_started.receivers:
            signals.send(signals.job_started, telling.info(claim))
        run = _run_atomically if job.options.atomic else _run
        if tracing.is_on():
            with tracing.span(job):
                value, success = run(job, handler, args, kwargs)
        else:
            value, success = run(job, handler, args, kwargs)
    except _Declined as declined:
        return _decline(claim, str(declined))
    except _NoTurn:
        return blame.unstarted(claim)
    except BaseException as error:
        return _setback(job, handler, error, on_failure)
    if logs.logger.isEnabledFor(logging.INFO):
        logs.log_job(claim, logging.INFO, f"done in {describe(time.monotonic() - began)}")
    if signals.job_succeeded.receivers:
        signals.send(signals.job_succeeded, telling.info(claim), result=value)
    return success


def _arguments(job: RunningJob, handler: HandlerSpec) -> tuple[list[Any], dict[str, Any]]:
    args_text, kwargs_text = job.claim[-2:]
    if args_text is None or kwargs_text is None:
        if (row := fetch(job.claim.id)) is None:
            raise Stopped
        args_text, kwargs_text, job.checkpoint = row
    job.arguments = (args_text, kwargs_text)
    try:
        args = [] if args_text == "[]" else payloads.decode(args_text)
        kwargs = {} if kwargs_text == "{}" else payloads.decode(kwargs_text)
    except ValueError:
        args = kwargs = None
    if type(args) is not list or type(kwargs) is not dict:
        raise _Declined(f"{job.claim.name}(unreadable arguments)")
    try:
        handler.parameters.check(args, kwargs)
    except InvalidArguments:
        shape = [f"{len(args)} positional"] * bool(args) + sorted(kwargs)
        raise _Declined(f"{job.claim.name}({', '.join(shape)})") from None
    return args, kwargs


def _other_limit(
    claim: Claim, handler: HandlerSpec, args: list[Any], kwargs: dict[str, Any]
) -> str | None:
    """The limit that the job belongs under, if the code that enqueued it had another or none."""
    key = handler.limit_key(args, kwargs)
    if key == claim.limit_key:
        return None
    # A limit_by that gives a new value each time would move the job for ever.
    return key if claim.limit_key is None or key == handler.limit_key(args, kwargs) else None


def _decline(claim: Claim, shape: str) -> Setback:
    return blame.unstarted(claim)._replace(declined=one_line(shape, 1000))


def _run(
    job: RunningJob, handler: HandlerSpec, args: list[Any], kwargs: dict[str, Any]
) -> tuple[object, Success]:
    value = handler.func(*args, **kwargs)
    if type(value) is CoroutineType:
        # Its calls to the ORM come back to this thread, and so to this thread's transaction.
        value, error = async_to_sync(_await)(job, value)
        if error is not None:
            raise error
    if job.stop_noticed:
        raise Stopped
    return value, _PLAIN_SUCCESS if value is None else Success(_encoded(job, value), stored=False)


async def _await(
    job: RunningJob, coroutine: Coroutine[Any, Any, object]
) -> tuple[object, BaseException | None]:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()

    def cancel() -> None:
        if job.cancel_task and task and not job.stop_noticed:
            job.stop_noticed = True
            task.cancel()

    def interrupt() -> None:
        with suppress(RuntimeError):  # The loop has just closed.
            loop.call_soon_threadsafe(cancel)

    job.loop_thread, job.cancel_task = threading.get_ident(), interrupt
    if job.stop_reason:
        interrupt()
    try:
        return await coroutine, None
    except BaseException as error:  # Returned, since SystemExit would tear the loop down.
        return None, error
    finally:
        job.cancel_task = None


def _run_atomically(
    job: RunningJob, handler: HandlerSpec, args: list[Any], kwargs: dict[str, Any]
) -> tuple[object, Success]:
    if conf.alias() != DEFAULT_DB_ALIAS:
        raise ImproperlyConfigured("atomic=True needs the jobs in the default database.")
    db, entered, committed = database(), False, []
    try:
        with job_transaction(db, job):
            entered = True
            db.connection.on_commit(lambda: committed.append(True))
            value, success = _run(job, handler, args, kwargs)
            db.check_unbroken()
            if not finish.succeed([(*job.claim.lease, success.result)], wait=True):
                job.stop_reason = "lost"
                raise Stopped
    except BaseException as error:
        if not entered and is_locked(error):
            raise _NoTurn from None
        if not committed:
            raise
        logs.log_job(job.claim, logging.ERROR, "has committed, but an on_commit hook failed", error)
    return value, success._replace(stored=True)


def _encoded(job: RunningJob, value: object) -> str | None:
    try:
        return payloads.encode(value, conf.config().max_payload)
    except Exception as error:
        unstorable = isinstance(error, payloads.Unstorable)
        why = error.about("it") if unstorable else type(error).__name__  # type: ignore[attr-defined]
        logs.log_job(job.claim, logging.WARNING, f"is done without its result: {one_line(why)}")
        return None


def _setback(
    job: RunningJob,
    handler: HandlerSpec,
    error: BaseException,
    on_failure: Callable[[BaseException], object] | None,
) -> Setback:
    claim, options = job.claim, handler.options
    if job.stop_reason == "timeout" and not isinstance(error, Snooze | GiveUp):
        timeout = overran(options.timeout)
        timeout.__cause__ = None if isinstance(error, Stopped) else error
        error = timeout.with_traceback(error.__traceback__)
        setback = blame.failed(claim, options, errors.describe(error, "timeout"))
    elif isinstance(error, Snooze):
        seconds = getattr(error, "seconds", 0.0)
        logs.log_job(claim, logging.INFO, f"snoozes for {describe(seconds)}")
        return blame.snoozed(claim, seconds)
    elif isinstance(error, Stopped) or (job.stop_reason and not isinstance(error, Exception)):
        why = "it was cancelled" if job.stop_reason == "cancel" else "its lease was lost"
        logs.log_job(claim, logging.INFO, f"has stopped, since {why}")
        return blame.interrupted(claim)
    elif is_outage(error) and not isinstance(error, GiveUp):
        setback = blame.disconnected(claim, options, errors.describe(error, "lost"))
    else:
        final = isinstance(error, GiveUp)
        setback = blame.failed(claim, options, errors.describe(error), final=final)
    telling.log_failure(claim, options, setback, error)
    if signals.job_failed.receivers:
        signals.send(signals.job_failed, telling.info(claim), exception=error)
    if on_failure is not None:
        on_failure(error)
    return setback


def overran(timeout: float | None) -> JobTimeout:
    return JobTimeout(f"It ran for longer than its timeout of {describe(timeout or 0)}.")

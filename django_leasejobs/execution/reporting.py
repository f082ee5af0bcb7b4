"""The log line and the signal for each thing that happens to an attempt."""

import logging
import time
from dataclasses import replace

from django_leasejobs import signals
from django_leasejobs.core import logs, observers
from django_leasejobs.core.options import Options
from django_leasejobs.core.running_job import RunningJob, Suspension, Undone
from django_leasejobs.exceptions import RollBack, Snooze
from django_leasejobs.store.claim import Claim
from django_leasejobs.store.outcomes import Dead, Failed
from django_leasejobs.values.durations import describe
from django_leasejobs.values.text import one_line

from .error_details import text_of
from .kept_logs import masked

# Above this, an exception's text would swamp the log and whatever reads it.
_LONGEST_LOGGED = 100_000


def job_info(claim: Claim) -> signals.JobInfo:
    return signals.JobInfo(claim.id, claim.name, claim.queue, claim.attempt)


def started(job: RunningJob) -> None:
    if job.own_signals:
        signals.send(job.own_signals.started, job_info(job.claim))
    if signals.job_started.receivers:
        signals.send(signals.job_started, job_info(job.claim))


def reports_success(job: RunningJob) -> bool:
    """Whether `succeeded` has anything to do."""
    if job.warning or job.own_signals or signals.job_succeeded.receivers:
        return True
    return logs.logger.isEnabledFor(logging.INFO)


def succeeded(job: RunningJob, value: object, began: float) -> None:
    claim = job.claim
    if job.warning:
        logs.log_job(claim, logging.WARNING, job.warning)
    if logs.logger.isEnabledFor(logging.INFO):
        logs.log_job(claim, logging.INFO, f"done in {describe(time.monotonic() - began)}")
    if job.own_signals:
        signals.send(job.own_signals.succeeded, job_info(claim), result=value)
    if signals.job_succeeded.receivers:
        signals.send(signals.job_succeeded, job_info(claim), result=value)


def released(job: RunningJob, error: BaseException) -> None:
    if isinstance(error, Snooze):
        text = f"snoozes for {describe(getattr(error, 'seconds', 0.0))}"
    elif isinstance(error, Suspension):
        text = masked(job, one_line(str(error)))
    elif isinstance(error, Undone):
        text = "has undone its steps, and is cancelled"
    elif isinstance(error, RollBack):
        text = f"rolls back: {masked(job, one_line(text_of(error)))}".removesuffix(": ")
    elif job.stop_reason is None and isinstance(error, Exception):
        text = "runs again at no cost, since its worker was short of room"
    else:
        whys = {
            "cancel": "it was cancelled",
            "shutdown": "the worker is stopping",
            "timeout": "another job blocked the event loop until its timeout",
        }
        text = f"has stopped, since {whys.get(job.stop_reason or '', 'its lease was lost')}"
    logs.log_job(job.claim, logging.INFO, text)


def failed(job: RunningJob, outcome: Failed, error: BaseException) -> None:
    claim = job.claim
    if observers.active():
        observers.report_failure(claim, outcome, error)
        # Sentry may be sending the log too.
        message = masked(job, outcome.error.message)
        outcome = replace(outcome, error=outcome.error._replace(message=message))
    log_failure(claim, job.options, outcome, error)
    if signals.job_failed.receivers:
        signals.send(signals.job_failed, job_info(claim), exception=error)


def log_failure(claim: Claim, options: Options, outcome: Failed, error: BaseException) -> None:
    """Log a failed attempt, with its live exception for error trackers."""
    message = one_line(outcome.error.message)
    if isinstance(outcome, Dead):
        text = f"is dead after attempt {claim.attempt}: {message}"
    else:
        when = f"in {describe(outcome.delay)}" if outcome.delay else "at once"
        count = f"{claim.failures + 1} of {options.max_attempts}" if outcome.counted else "free"
        if outcome.error.frame.startswith("step "):  # The step counts its own attempts.
            count = outcome.error.frame.partition(",")[0]
        text = f"failed ({count}), retry {when}: {message}"
    huge = any(isinstance(a, str | bytes) and len(a) > _LONGEST_LOGGED for a in error.args)
    if outcome.error.traceback and (huge or error.__traceback__ is None):
        text += f"\n{outcome.error.traceback.rstrip()}"
    level = logging.ERROR if outcome.counted else logging.WARNING
    logs.log_job(claim, level, text, None if huge else error, about_failure=True)

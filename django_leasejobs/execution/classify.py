"""The third part of an attempt: turn what the handler raised into an outcome."""

from django_leasejobs.core.running_job import RunningJob, Stopped
from django_leasejobs.db.errors import is_outage
from django_leasejobs.exceptions import GiveUp, Snooze
from django_leasejobs.store.outcomes import Released, Unsuccessful

from . import blame
from .error_details import details_of, timeout_error


def classify(job: RunningJob, error: BaseException) -> tuple[Unsuccessful, BaseException]:
    """Return the outcome, and the exception to report for it."""
    claim, options = job.claim, job.options
    if isinstance(error, Snooze):
        return blame.snoozed(getattr(error, "seconds", 0.0)), error
    if isinstance(error, GiveUp):
        return blame.failed(claim, options, details_of(error), final=True), error
    if job.stop_reason == "timeout":
        timeout = timeout_error(options).with_traceback(error.__traceback__)
        timeout.__cause__ = None if isinstance(error, Stopped) else error
        return blame.failed(claim, options, details_of(timeout, "timeout")), timeout
    if isinstance(error, Stopped) or (job.stop_reason and not isinstance(error, Exception)):
        return Released(started=True), error
    if job.check_shortage and (delay := job.check_shortage(job, error)) is not None:
        return Released(started=True, delay=delay), error
    if is_outage(error) and not job.caused_shortage:
        return blame.disconnected(claim, options, details_of(error, "lost")), error
    return blame.failed(claim, options, details_of(error)), error

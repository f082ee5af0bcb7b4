"""The third part of an attempt: turn what the handler raised into an outcome."""

from django_leasejobs.core.groups import deciding_error, gives_up, requested_delay
from django_leasejobs.core.running_job import RunningJob, Stopped
from django_leasejobs.db.errors import is_outage
from django_leasejobs.exceptions import GiveUp, Retry, RollBack, Snooze
from django_leasejobs.store.outcomes import Released, RolledBack, Unsuccessful

from . import blame
from .awaiting import was_held_up
from .error_details import details_of, text_of, timeout_error


def classify(job: RunningJob, error: BaseException) -> tuple[Unsuccessful, BaseException]:
    """Return the outcome, and the exception to report for it."""
    claim, options = job.claim, job.options
    if job.workflow:
        outcome, error = job.workflow.conclude(error)
        if outcome is not None:
            return outcome, error
    leaf = deciding_error(error, options)
    if job.retry_delay is not None:
        return blame.failed_with_delay(claim, options, details_of(error), job.retry_delay), error
    if isinstance(leaf, RollBack):
        return RolledBack(reason=text_of(leaf) or None), leaf
    if isinstance(leaf, Snooze):
        return blame.snoozed(getattr(leaf, "seconds", 0.0)), leaf
    if isinstance(leaf, GiveUp):
        return blame.failed(claim, options, details_of(error), final=True), error
    if job.stop_reason == "timeout":
        if was_held_up(job):
            return Released(started=True), error
        timeout = timeout_error(options).with_traceback(leaf.__traceback__ or error.__traceback__)
        timeout.__cause__ = None if isinstance(leaf, Stopped) else error
        return blame.timed_out(claim, options, details_of(timeout, "timeout")), timeout
    if isinstance(leaf, Stopped) or (job.stop_reason and not isinstance(leaf, Exception)):
        return Released(started=True), error
    if not isinstance(leaf, Retry):  # The handler has judged whatever a Retry was raised from.
        if job.check_shortage and (delay := job.check_shortage(job, leaf)) is not None:
            return Released(started=True, delay=delay), error
        if is_outage(leaf) and not job.caused_shortage:
            return blame.disconnected(claim, options, details_of(error, "lost")), error
    details, final = details_of(error, leaf=leaf), gives_up(leaf, options)
    if not final and (delay := requested_delay(error)) is not None:
        return blame.failed_with_delay(claim, options, details, delay), error
    return blame.failed(claim, options, details, final=final), error

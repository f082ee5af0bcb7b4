"""A step that raised: its retry, or its failure on record."""

import logging
from typing import NoReturn

from django_leasejobs.core import logs
from django_leasejobs.core.backoff import retry_delay
from django_leasejobs.core.groups import deciding_error, gives_up, requested_delay
from django_leasejobs.db.errors import is_outage
from django_leasejobs.exceptions import Retry, RollBack, Snooze, StepFailed
from django_leasejobs.execution.error_details import details_of
from django_leasejobs.execution.kept_logs import masked
from django_leasejobs.store import steps
from django_leasejobs.store.outcomes import ErrorDetails, Released, Retrying
from django_leasejobs.store.steps import StepRecord
from django_leasejobs.values.text import one_line

from .journal import Journal, Pause
from .places import Caller
from .registry import StepSpec


def store(
    journal: Journal, spec: StepSpec, record: StepRecord, by: Caller, error: Exception, took: float
) -> Pause:
    """Record a failed attempt. Return the pause before the next one, or raise StepFailed."""
    job, options = journal.job, spec.options_within(journal.job.options)
    leaf = deciding_error(error, options)
    _halt_unless_own_failure(journal, record, error, leaf)
    failures, details = record.failures + 1, details_of(error, leaf=leaf)
    is_last = failures >= options.max_attempts or gives_up(leaf, options)
    is_last |= isinstance(leaf, RollBack)
    record = record._replace(
        position=journal.next_position(), state="failed" if is_last else "retrying",
        attempts=record.attempts + 1, failures=failures, exception=details.exception,
        error=details.message, frame=details.frame, traceback=details.traceback,
    )  # fmt: skip
    journal.commit(steps.save, journal.entry(record, took))
    if is_last:
        text = f"gives up on {record.identity.label}: {masked(job, one_line(details.message))}"
        logs.log_job(job.claim, logging.WARNING, text)
        raise_recorded(journal, record, by, error)
    if (delay := requested_delay(error)) is None:
        delay = retry_delay(options.backoff, failures)
    # The job's own attempts are for what fails outside its steps.
    return Pause(Retrying(error=_details(record), counted=False, delay=delay), error)


def _halt_unless_own_failure(
    journal: Journal, record: StepRecord, error: Exception, leaf: BaseException
) -> None:
    """What has no record must not reach the handler, whose replay would take another way."""
    job = journal.job
    journal.check_going_on()
    rolls_back = isinstance(leaf, RollBack) and record.kind == "step"
    if rolls_back or isinstance(leaf, Snooze) or job.stop_reason:
        journal.halt(None, error)
    if not isinstance(leaf, Retry):
        if job.check_shortage and (delay := job.check_shortage(job, leaf)) is not None:
            journal.halt(Released(started=True, delay=delay), error)
        if is_outage(leaf) and not job.caused_shortage:
            journal.halt(None, error)


def raise_recorded(
    journal: Journal, record: StepRecord, by: Caller, cause: Exception | None = None
) -> NoReturn:
    label, details = record.identity.label, _details(record)
    text = f"The step {label} failed: {details.message}"
    failed = StepFailed(text, label, details.exception, details.message)
    journal.fail(failed, record, by, details, cause)


def _details(record: StepRecord) -> ErrorDetails:
    """The frame names the step, so that dead letters are grouped by it."""
    name = f"undo {record.name}" if record.kind == "undo" else record.name
    frame = f"step {name}, in {record.frame}" if record.frame else f"step {name}"
    texts = (record.exception or "", record.error or "", record.traceback or "")
    return ErrorDetails("raised", *texts, frame=frame)

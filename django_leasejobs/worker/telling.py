"""The log line and the signal for each outcome."""

import logging

from django_leasejobs import signals
from django_leasejobs.core import logs
from django_leasejobs.core.options import Options
from django_leasejobs.store.claim import Claim
from django_leasejobs.store.finish import Setback
from django_leasejobs.values.durations import describe
from django_leasejobs.values.text import one_line

# Above this, an exception's text would swamp the log and whatever reads it.
_LONGEST_LOGGED = 100_000


def info(claim: Claim) -> signals.JobInfo:
    return signals.JobInfo(claim.id, claim.name, claim.queue, claim.attempt)


def log_failure(claim: Claim, options: Options, setback: Setback, error: BaseException) -> None:
    """Log an attempt that ended badly, with its live exception for error trackers."""
    message = one_line(setback.error.message) if setback.error else ""
    if setback.dead:
        text = f"is dead after attempt {claim.attempt}: {message}"
    else:
        when = f"in {describe(setback.delay)}" if setback.delay else "at once"
        count = f"{claim.failures + 1} of {options.max_attempts}" if setback.counted else "free"
        text = f"failed ({count}), retry {when}: {message}"
    huge = any(isinstance(a, str | bytes) and len(a) > _LONGEST_LOGGED for a in error.args)
    if setback.error and setback.error.traceback and (huge or error.__traceback__ is None):
        text += f"\n{setback.error.traceback.rstrip()}"
    level = logging.ERROR if setback.counted else logging.WARNING
    logs.log_job(claim, level, text, None if huge else error)

"""What to store for a job when the database refuses its outcome."""

from dataclasses import replace

from django.db import Error

from django_leasejobs.store.outcomes import (
    NO_RESULT,
    Dead,
    ErrorDetails,
    Outcome,
    Released,
    Retrying,
    Succeeded,
)
from django_leasejobs.values.text import one_line

from .error_details import in_ascii

# How long a job waits if the database lets it neither end nor retry as it should.
_POSTPONE = 600.0
# The waits of a job whose claim is refused time after time. After the last it is a dead letter.
_CLAIM_DELAYS = (10.0, 60.0, 300.0, 1800.0)


def refusal_details(what: str, error: Error, worker: str) -> ErrorDetails:
    """An entry for the history that any encoding can store."""
    # Only the first line, since the next ones quote the row, with the job's arguments.
    reason = one_line(str(error).partition("\n")[0], 500)
    message = f"The database refused its {what}: {reason}"
    exception = f"{type(error).__module__}.{type(error).__qualname__}"
    escaped = message.encode("ascii", "backslashreplace").decode()
    return ErrorDetails("refused", exception, escaped, worker=worker)


def fallbacks(outcome: Outcome, refusal: ErrorDetails) -> list[Outcome]:
    """The outcomes to try instead, the most faithful first."""
    dead = Dead(error=refusal)
    postponed = Retrying(error=refusal, counted=False, delay=_POSTPONE)
    choices: list[Outcome]
    if isinstance(outcome, Succeeded):
        # Its work is done, so it should not run again unless someone replays it.
        choices = [NO_RESULT, dead, postponed]
    elif isinstance(outcome, Released):
        choices = [postponed, dead]
    else:
        own_error = f"{outcome.error.traceback}\n{outcome.error.message}".lstrip()
        with_own_error = in_ascii(Dead(error=refusal._replace(traceback=own_error)))
        if isinstance(outcome, Dead):
            choices = [in_ascii(outcome), with_own_error, dead, postponed]
        else:
            plain = replace(outcome, error=refusal)
            choices = [in_ascii(outcome), plain, with_own_error, dead, postponed]
    # The last choice writes neither history nor a letter.
    choices.append(Released(started=True, delay=_POSTPONE))
    return [choice for choice in choices if choice != outcome]


def claim_delay(earlier_refusals: int) -> float | None:
    """How long to postpone a job that could not be claimed, or None to give up on it."""
    return _CLAIM_DELAYS[earlier_refusals] if earlier_refusals < len(_CLAIM_DELAYS) else None

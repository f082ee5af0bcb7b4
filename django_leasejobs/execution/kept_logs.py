"""An attempt's log lines as they are stored: masked with its job's secrets."""

from dataclasses import replace

from django_leasejobs.core.attempt_log import KnownSecrets
from django_leasejobs.core.call_secrets import call_secrets
from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.store.outcomes import Released, Unsuccessful
from django_leasejobs.values import payloads
from django_leasejobs.values.masking import Secrets


def log_text(job: RunningJob) -> str:
    """The lines so far. Any thread may ask."""
    if (log := job.log) is None:
        return ""
    try:
        log.secrets = known = _up_to_date(job, log.secrets)
        return log.text(known.to_mask)
    except Exception as error:  # The project's filter for error reports says what is secret.
        return f"[The lines were dropped, since masking them raised {type(error).__name__}]"


def masked(job: RunningJob, text: str) -> str:
    try:
        return secrets_of(job).mask(text)
    except Exception:  # As above, or the job failed before its arguments were read.
        return text.partition(":")[0]


def with_log(job: RunningJob, outcome: Unsuccessful) -> Unsuccessful:
    if job.log is None or isinstance(outcome, Released):
        return outcome
    return replace(outcome, error=outcome.error._replace(log_lines=log_text(job)))


def secrets_of(job: RunningJob) -> Secrets:
    return _in_call(job) | _in_checkpoint(job.checkpoint)


def _up_to_date(job: RunningJob, known: KnownSecrets | None) -> KnownSecrets:
    checkpoint = job.checkpoint
    if known is None:
        call, saved = _in_call(job), _in_checkpoint(checkpoint)
        return KnownSecrets(checkpoint, saved, call, call | saved)
    if checkpoint == known.checkpoint:
        return known
    saved = _in_checkpoint(checkpoint)
    if saved.found <= known.in_checkpoint.found:  # No line needs to be masked again.
        return known._replace(checkpoint=checkpoint)
    # Lines that were logged since the last reading may have the former checkpoint's secrets.
    to_mask = known.in_call | known.in_checkpoint | saved
    return KnownSecrets(checkpoint, saved, known.in_call, to_mask)


def _in_call(job: RunningJob) -> Secrets:
    args, kwargs = map(payloads.decode, job.arguments)
    return call_secrets(job.claim.name, args, kwargs) | Secrets([dict(job.captured)])


def _in_checkpoint(checkpoint: str | None) -> Secrets:
    return Secrets([checkpoint and payloads.decode(checkpoint)])

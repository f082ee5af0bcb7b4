"""An attempt's log lines as they are stored: masked with its job's secrets."""

from dataclasses import replace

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
        log.secrets = log.secrets or secrets_of(job)
        return log.text(log.secrets)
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
    args, kwargs = map(payloads.decode, job.arguments)
    checkpoint = job.checkpoint and payloads.decode(job.checkpoint)
    return call_secrets(job.claim.name, args, kwargs) | Secrets([checkpoint, dict(job.captured)])

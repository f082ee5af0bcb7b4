"""Which secrets belong to a row. All that the admin shows about the row is masked with them.

A page about one row has that row as its subject. Its title and whole body, and the messages and log
entries of its request, are masked with the subject's secrets. On a list each row is masked with its
own secrets only. Otherwise a user could test a guess by getting it shown beside another's job.
"""

from contextlib import suppress
from functools import cache, partial
from typing import Any

from django.db.models import Model, QuerySet
from django.http import HttpRequest

from django_leasejobs.core import meta
from django_leasejobs.core.call_secrets import call_secrets, context_secrets
from django_leasejobs.models import Batch, DeadLetter, Job, Schedule
from django_leasejobs.values import payloads
from django_leasejobs.values.masking import Secrets

from .step_secrets import secrets_of_steps


def set_subject(request: HttpRequest, row: Model | None) -> None:
    vars(request)["leasejobs_secrets"] = cache(partial(secrets_of, row))


def subject_secrets(request: HttpRequest) -> Secrets:
    secrets: Secrets = vars(request).get("leasejobs_secrets", Secrets)()
    return secrets


def secrets_of(row: Model | None) -> Secrets:
    match row:
        case Job():
            return _of_job(row)
        case DeadLetter():
            return secrets_of(Job.objects.filter(pk=row.job_id).first())
        case Schedule():
            return call_secrets(row.handler, row.args, row.kwargs) | context_secrets(row.meta)
        case Batch():
            return _of_batch(row)
    return Secrets()


def _of_job(job: Job) -> Secrets:
    secrets = call_secrets(job.name, job.args, job.kwargs) | Secrets([job.checkpoint, job.result])
    secrets |= context_secrets(job.meta) | secrets_of_steps(job)
    # Errors from before an edit may hold the former arguments.
    for former in edited_letters([job.pk]).values_list("old_args", "old_kwargs"):
        secrets |= call_secrets(job.name, *former)
    return secrets


def edited_letters(job_ids: list[int]) -> QuerySet[Any]:
    """The dead letters that keep the arguments which these jobs had before an edit."""
    return DeadLetter.objects.filter(job_id__in=job_ids, old_args__isnull=False)


def _of_batch(batch: Batch) -> Secrets:
    """A batch's key may be made from the arguments of its parent, its members or its callbacks."""
    secrets = Secrets()
    related = (batch.parent_job_id, batch.first_member_id, batch.last_member_id)
    for job in Job.objects.filter(pk__in=[pk for pk in related if pk]):
        secrets |= _of_job(job)
    for stored in (batch.on_finish, batch.on_success):
        if isinstance(stored, dict):
            secrets |= call_secrets(stored["name"], *callback_arguments(stored))
            with suppress(ValueError):
                secrets |= context_secrets(meta.read(stored.get("meta")))
    return secrets


def callback_arguments(stored: dict[str, Any]) -> tuple[object, object]:
    with suppress(KeyError, ValueError):
        return payloads.decode(stored["args"]), payloads.decode(stored["kwargs"])
    return None, None

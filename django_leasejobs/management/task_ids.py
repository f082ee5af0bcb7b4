"""A Celery task's id in place of a job's id. It stands for the task's latest job."""

from typing import Any

from django.core.management.base import CommandError

from django_leasejobs.models import Job
from django_leasejobs.values.typed_text import task_uuid

from .argument_types import not_an_id


def resolve(options: dict[str, Any]) -> None:
    """Replace "id" with a job's id, and "ids" with a set of them."""
    if "id" in options:
        options["id"] = _job_of(options["id"])
    if "ids" in options:
        options["ids"] = {_job_of(each) for group in options["ids"] for each in group}


def _job_of(given: int | str) -> int:
    if isinstance(given, int):
        return given
    uuid = task_uuid(given)
    jobs = Job.objects.filter(task_id__in={given, uuid or given}).order_by("-pk")
    if job_id := jobs.values_list("pk", flat=True).first():
        return int(job_id)
    if uuid is None:
        raise CommandError(not_an_id(given), returncode=2)
    raise CommandError(
        f"No job has the task id {uuid}. It may have been pruned, or the task was not sent yet."
    )

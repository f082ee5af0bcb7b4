"""Handlers with annotations, a management command, and a job that asks for a result."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Optional
from uuid import UUID

from django_leasejobs import command, current_job, job
from django_leasejobs.models import Job

sweep = command("check", name="sweep")


@job
def invoice(account: int, code: str = "", *, draft: bool = False):
    pass


@job
def typed(
    day: date | None = None,
    at: "datetime | None" = None,
    amount: Optional[Decimal] = None,  # noqa: UP045
    uuid: UUID | None = None,
    period: timedelta | None = None,
    note: str | None = "",
):
    pass


@job
def waits_for(job_id):
    return Job.objects.get(pk=job_id).get_result(1)


@job(backoff=0)
def when_enqueued():
    if current_job().attempt == 1:
        raise ConnectionError
    return current_job().enqueued_at

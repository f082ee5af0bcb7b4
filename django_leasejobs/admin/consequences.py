"""What else follows when jobs are cancelled or discarded. A confirmation shows it as a warning."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from django_leasejobs.batches.outlook import rules_out_success
from django_leasejobs.db.time_limits import TooSlow, within
from django_leasejobs.models import Job

from .filters import Filters
from .lines import in_lines_of
from .pagination import QUERY_TIMEOUT
from .selection import ticked_ids


def of_dropping(jobs: QuerySet[Job]) -> str:
    sentences = [rules_out_success(jobs)]
    ids = jobs.filter(behind__isnull=False).values("pk")
    if Job.objects.filter(in_lines_of(Q(pk__in=ids)), behind=True).exclude(pk__in=ids).exists():
        sentences.append(_("The rest of the line will run without the jobs that you drop here."))
    return " ".join(filter(None, sentences))


def of_dropping_chosen(
    request: HttpRequest, rows: QuerySet[Any], form: Filters, job_id: str
) -> str:
    """The same for a bulk action on `rows`, whose column `job_id` names their jobs."""
    chosen = form.apply(rows) if "all" in request.GET else rows.filter(pk__in=ticked_ids(request))
    try:
        with within(QUERY_TIMEOUT):
            return of_dropping(Job.objects.filter(pk__in=chosen.values(job_id)))
    except TooSlow:
        return _(
            "A batch that loses a member can no longer succeed. A line goes on without the jobs "
            "that it loses."
        )

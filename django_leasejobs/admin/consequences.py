"""What else follows when jobs are cancelled or discarded. A confirmation shows it as a warning."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from django_leasejobs.batches.outlook import rules_out_success
from django_leasejobs.db.time_limits import TooSlow, within
from django_leasejobs.models import Batch, Job, State
from django_leasejobs.models.jobs import IN_LINE
from django_leasejobs.models.named_ids import named_ids

from .canvas import HAS_SUCCESSORS
from .filters import Filters
from .lines import in_lines_of
from .pagination import QUERY_TIMEOUT
from .selection import ticked_ids


def of_dropping(jobs: QuerySet[Job]) -> str:
    """The warning for cancelling or discarding `jobs`. It is empty if nothing else is affected."""
    # This and IN_LINE repeat the conditions of partial indexes, so that those can answer.
    members = jobs.filter(batch__isnull=False).exclude(state=State.DONE)
    gathers = Batch.objects.filter(gathered=True, closed_at=None, pk__in=members.values("batch_id"))
    others = members.exclude(batch_id__in=gathers.values("pk"))
    sentences = [rules_out_success(others), _for_parents(gathers)]
    dead = jobs.filter(state=State.DEAD)
    if dead.filter(workflow="undoable").exists():
        sentences.append(
            _("A workflow first runs the undos of its steps, and then ends cancelled.")
        )
    if dead.filter(workflow="undoing").exists():
        sentences.append(_("A workflow that died while undoing never runs its remaining undos."))
    if jobs.filter(HAS_SUCCESSORS).exists():
        sentences.append(_("What follows a Celery task in its chain or chord will never run."))
    ids = jobs.filter(IN_LINE).values("pk")
    if Job.objects.filter(in_lines_of(Q(pk__in=ids)), behind=True).exclude(pk__in=ids).exists():
        sentences.append(_("The rest of the line will run without the jobs that you drop here."))
    return " ".join(filter(None, sentences))


def _for_parents(gathers: QuerySet[Batch]) -> str:
    parents = Job.objects.filter(pk__in=gathers.values("parent_job_id"), finished_at=None)
    count, listed = named_ids(parents)
    if not count:
        return ""
    text = ngettext(
        "The workflow %(ids)s loses a child, so its gather gets ChildFailed.",
        "The workflows %(ids)s lose children, so their gathers get ChildFailed.",
        count,
    )
    return text % {"ids": listed}


def of_cancelling(batch: Batch) -> str:
    if batch.gathered:
        return _for_parents(Batch.objects.filter(pk=batch.pk))
    return _("The on_success callback will never run.") if batch.on_success else ""


def of_dropping_chosen(
    request: HttpRequest, rows: QuerySet[Any], form: Filters, job_id: str
) -> str:
    """The warning for a bulk action on `rows`, whose column `job_id` names their jobs."""
    chosen = form.apply(rows) if "all" in request.GET else rows.filter(pk__in=ticked_ids(request))
    jobs = chosen if job_id == "pk" else Job.objects.filter(pk__in=chosen.values(job_id))
    try:
        with within(QUERY_TIMEOUT):
            return of_dropping(jobs)
    except TooSlow:
        return _(
            "A batch that loses a member can no longer succeed. A line goes on without the jobs "
            "that it loses."
        )

"""Whether a batch can still succeed, in words for an operator."""

from typing import NamedTuple

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from django_leasejobs.core.batch_counts import BatchCounts
from django_leasejobs.models import Batch, DeadLetter, Job
from django_leasejobs.models.named_ids import named_ids


class Outlook(NamedTuple):
    can_succeed: bool
    # Empty if there is nothing to point out.
    text: str = ""


def outlook(batch: Batch, counts: BatchCounts) -> Outlook:
    if batch.succeeded_at:
        return Outlook(can_succeed=True)
    if reason := _why_it_cannot_succeed(batch, counts):
        return Outlook(can_succeed=False, text=reason)
    sentences = []
    if batch.finished_at and counts.pending:
        text = ngettext(
            "%(n)s replayed member is still to run.",
            "%(n)s replayed members are still to run.",
            counts.pending,
        )
        sentences.append(text % {"n": f"{counts.pending:,}"})
    elif counts.dead and not counts.pending:
        sentences.append(_("No member is left to run."))
    if counts.dead:
        sentences.append(_("The batch succeeds only if every dead member is replayed and done."))
    elif batch.finished_at:
        sentences.append(_("The batch succeeds once a worker finds that every member is done."))
    return Outlook(can_succeed=True, text=" ".join(sentences))


def _why_it_cannot_succeed(batch: Batch, counts: BatchCounts) -> str:
    if batch.cancelled_at:
        return _("The batch was cancelled, so it can no longer succeed.")
    if counts.cancelled:
        text = ngettext(
            "The batch can no longer succeed, because %(n)s member was cancelled.",
            "The batch can no longer succeed, because %(n)s members were cancelled.",
            counts.cancelled,
        )
        return text % {"n": f"{counts.cancelled:,}"}
    discarded = DeadLetter.objects.filter(resolution="discarded", job__state="dead")
    if counts.dead and (batch.pruned_dead or discarded.filter(job__batch_id=batch.pk).exists()):
        return _("The batch can no longer succeed, because a dead member was discarded.")
    return ""


def rules_out_success(jobs: QuerySet[Job]) -> str:
    """A warning for cancelling or discarding these jobs. Empty if no open batch is affected."""
    unsettled = Batch.objects.filter(closed_at=None, cancelled_at=None, succeeded_at=None)
    batches = unsettled.filter(pk__in=jobs.values("batch_id"))
    count, listed = named_ids(batches)
    if not count:
        return ""
    text = ngettext(
        "This rules out the success of batch %(ids)s.",
        "This rules out the success of batches %(ids)s.",
        count,
    ) % {"ids": listed}
    if batches.filter(on_success__isnull=False).exists():
        text += " " + _("The on_success callback will never run.")
    return text

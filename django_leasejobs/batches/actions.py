"""What an operator can do with batches."""

from collections.abc import Iterable

from django_leasejobs.core.selection import in_batches, select
from django_leasejobs.models import Batch
from django_leasejobs.store import operate
from django_leasejobs.store.batches import mark_cancelled


def cancel(batches: Batch | Iterable[Batch]) -> int:
    """Cancel batches and their members. Return how many batches were cancelled.

    A cancelled batch never succeeds. Its `on_finish` is enqueued when its running members stop. If
    this call is interrupted, workers cancel the remaining members.
    """
    count = 0
    for ids in in_batches(select(batches, Batch).filter(closed_at=None)):
        for batch in Batch.objects.filter(pk__in=mark_cancelled(ids)).order_by("pk"):
            for job_ids in in_batches(batch.jobs().filter(finished_at=None)):
                operate.cancel(job_ids)
            count += 1
    return count

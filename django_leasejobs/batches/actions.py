"""What an operator can do with batches and trials."""

from collections.abc import Iterable

from django_leasejobs.core.options import whole_number
from django_leasejobs.core.selection import in_batches, select
from django_leasejobs.models import Batch, DeadLetter, Trial
from django_leasejobs.store import operate, trials
from django_leasejobs.store.batches import mark_cancelled

__all__ = ["cancel", "trial_replay"]

_LARGEST_SAMPLE = 1000


def cancel(batches: Batch | Iterable[Batch]) -> int:
    """Cancel batches and their members. Return how many batches that changed.

    A cancelled batch never succeeds. Its `on_finish` is enqueued once its running members stop.
    If this call is cut short, workers cancel the remaining members.
    """
    count = 0
    for ids in in_batches(select(batches, Batch).filter(closed_at=None)):
        for batch in Batch.objects.filter(pk__in=mark_cancelled(ids)).order_by("pk"):
            for job_ids in in_batches(batch.jobs().filter(finished_at=None)):
                operate.cancel(job_ids)
            count += 1
    return count


def trial_replay(letters: DeadLetter | Iterable[DeadLetter], sample: int = 5) -> Trial | None:
    """Replay `sample` of the letters now. Workers replay the rest once all of those are done.

    The sample has at least one letter of each cause. If one of its jobs dies again or is
    cancelled, the trial fails and the rest stay open. Letters that are closed, or held by another
    trial, are left out. Return None if that leaves none.
    """
    sample = whole_number(sample, "sample", 1, _LARGEST_SAMPLE)
    chosen = select(letters, DeadLetter).filter(closed_at=None)
    trial_id = trials.start(in_batches(chosen), sample)
    return None if trial_id is None else Trial.objects.get(pk=trial_id)

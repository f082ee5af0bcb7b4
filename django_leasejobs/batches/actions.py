"""What an operator can do with batches and trials."""

from collections.abc import Iterable

from django_leasejobs.models import Batch, DeadLetter, Trial
from django_leasejobs.options import whole_number
from django_leasejobs.store import batches, trials

__all__ = ["cancel", "trial_replay"]

_STEP = 1000
_LARGEST_SAMPLE = 1000


def cancel(batches: Batch | Iterable[Batch]) -> int:
    """Cancel batches and their members. Return how many batches that changed.

    A cancelled batch never succeeds. Its `on_finish` is enqueued once its running members stop.
    If this call is cut short, workers cancel the remaining members.
    """
    from django_leasejobs.actions import _batches, _selection  # It exports this function.

    return sum(map(_cancel, _batches(_selection(batches, Batch).filter(closed_at=None))))


def _cancel(batch_ids: list[int]) -> int:
    cancelled = batches.mark_cancelled(batch_ids)
    for batch_id in cancelled:
        while batches.cancel_members(batch_id, _STEP):
            pass
    return len(cancelled)


def trial_replay(letters: DeadLetter | Iterable[DeadLetter], sample: int = 5) -> Trial | None:
    """Replay `sample` of the letters now. Workers replay the rest once all of those are done.

    The sample has at least one letter of each cause. If one of its jobs dies again or is
    cancelled, the trial fails and the rest stay open. Letters that are closed, or held by another
    trial, are left out. Return None if that leaves none.
    """
    from django_leasejobs.actions import _batches, _selection  # It exports this function.

    sample = whole_number(sample, "sample", 1, _LARGEST_SAMPLE)
    chosen = _selection(letters, DeadLetter).filter(closed_at=None)
    trial_id = trials.start(_batches(chosen), sample)
    return None if trial_id is None else Trial.objects.get(pk=trial_id)

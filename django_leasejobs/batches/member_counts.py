"""How far a batch has come."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from django_leasejobs.store import batches as store

if TYPE_CHECKING:
    from django_leasejobs.models import Batch


@dataclass(frozen=True, slots=True)
class BatchCounts:
    """A batch's members by how they stand. Pruned members count as what they were."""

    id: int
    total: int
    done: int
    #: Dead-lettered, whether the letter is open or discarded.
    dead: int
    cancelled: int
    #: Jobs that were left out because their keys were taken. They are not part of `total`.
    duplicates: int

    @property
    def pending(self) -> int:
        """The members that wait or run."""
        return self.total - self.done - self.dead - self.cancelled


def counts(batches: "Iterable[Batch | int]") -> dict[int, BatchCounts]:
    """The counts of these batches by id, in one query that reads no member that is done."""
    ids = [batch if isinstance(batch, int) else batch.pk for batch in batches]
    return {row[0]: BatchCounts(*row) for row in store.counts(ids)} if ids else {}


def of_callback(meta: dict[str, Any]) -> BatchCounts | None:
    """The counts at the moment when a callback was enqueued.

    They travel with its job, so they need no query in an async handler and outlast pruning.
    """
    return BatchCounts(meta["batch"], **meta["counts"]) if "batch" in meta else None

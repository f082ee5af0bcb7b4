"""Count the members of batches by state."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from django_leasejobs.core.batch_counts import BatchCounts
from django_leasejobs.store import batches as store

if TYPE_CHECKING:
    from django_leasejobs.models import Batch


def counts(batches: "Iterable[Batch | int]") -> dict[int, BatchCounts]:
    """The counts of these batches by id, in one query that skips the members that are done."""
    ids = [batch if isinstance(batch, int) else batch.pk for batch in batches]
    return {row[0]: BatchCounts(*row) for row in store.counts(ids)} if ids else {}

"""Jobs that are waited for together, and replays on trial."""

from .completion import settle
from .member_counts import BatchCounts, counts
from .open_batch import OpenBatch, batch

__all__ = ["BatchCounts", "OpenBatch", "batch", "counts", "settle"]

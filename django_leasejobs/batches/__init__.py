"""Jobs that are waited for together, and replays on trial."""

from .counting import BatchCounts, counts
from .opening import OpenBatch, batch
from .settling import settle

__all__ = ["BatchCounts", "OpenBatch", "batch", "counts", "settle"]

"""Batches: groups of jobs, with callbacks that are enqueued when the group ends."""

from django_leasejobs.core.batch_counts import BatchCounts

from .completion import counts, settle
from .open_batch import OpenBatch, batch

__all__ = ["BatchCounts", "OpenBatch", "batch", "counts", "settle"]

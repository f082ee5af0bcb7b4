"""Delete jobs and records that are past their time, and free expired keys."""

import random
import time

from django_leasejobs import conf
from django_leasejobs.store import prune
from django_leasejobs.store.kept_members import Bookmark

from .base import ChoreContext, ChoreResult

_BATCH = 2000
_bookmarks: dict[str, Bookmark] = {}


def run(context: ChoreContext) -> ChoreResult:
    began, keep = time.monotonic(), conf.config().keep
    refusals = context.leases.refusals
    counts = [prune.free_keys(_BATCH), prune.prune_records(keep, _BATCH)]
    if keep is not None:
        counts.append(prune.prune_jobs(keep, _BATCH, refusals.undeletable, _bookmarks))
        refusals.pass_over_undeletable()
    if max(counts) >= _BATCH or any(bookmark.has_more for bookmark in _bookmarks.values()):
        # Pruning may take a quarter of the worker's time.
        return ChoreResult(again_in=3 * (time.monotonic() - began))
    interval = 60.0 if keep is None else min(max(keep / 4, 1.0), 60.0)
    return ChoreResult(again_in=interval * random.uniform(0.8, 1.0))

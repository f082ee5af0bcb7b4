"""Cancel the jobs that were not started in time, in every queue, served or not."""

from collections import Counter

from django_leasejobs.core import logs
from django_leasejobs.store.expire import expire

from .base import BATCH, ChoreContext, ChoreResult, seconds_until_more


def run(context: ChoreContext) -> ChoreResult:
    names = expire(BATCH, context.leases.refusals.jobs)
    for name, count in Counter(names).items():
        logs.logger.warning("Cancelled %d of the jobs of %s: they expired unstarted.", count, name)
    if len(names) == BATCH:
        return ChoreResult(again_in=0.0)
    return ChoreResult(again_in=seconds_until_more("expire_jobs", did_work=bool(names)))

"""Cancel the jobs that have expired, in every queue, served or not."""

from collections import Counter

from django_leasejobs.core import logs
from django_leasejobs.store.expire import expire

from .base import BATCH, ChoreContext, ChoreResult, seconds_until_more


def run(context: ChoreContext) -> ChoreResult:
    expired = expire(BATCH, context.leases.refusals.jobs)
    for job, count in Counter(expired).items():
        when = "while they waited to go on" if job.had_started else "unstarted"
        verb = "Undoing" if job.undoes else "Cancelled"
        logs.logger.warning(
            "%s %d of the jobs of %s: they expired %s.", verb, count, job.name, when
        )
    if len(expired) == BATCH:
        return ChoreResult(again_in=0.0)
    return ChoreResult(again_in=seconds_until_more("expire_jobs", did_work=bool(expired)))

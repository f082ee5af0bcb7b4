"""Move scheduled jobs that are due to where claims find them."""

from django_leasejobs.store.promote import promote

from .base import BATCH, ChoreContext, ChoreResult, seconds_until_more


def run(context: ChoreContext) -> ChoreResult:
    moved = promote(BATCH, refused=context.leases.refusals.jobs)
    again_in = (
        0.0 if len(moved) == BATCH else seconds_until_more("promote_jobs", did_work=bool(moved))
    )
    return ChoreResult(again_in=again_in, waiting=set(moved))

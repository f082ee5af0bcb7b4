"""Deliver events, and move the workflows whose wait is over to where claims find them."""

from django_leasejobs.store.wake import wake

from .base import BATCH, ChoreContext, ChoreResult, seconds_until_more


def run(context: ChoreContext) -> ChoreResult:
    count, places = wake(BATCH)
    again_in = seconds_until_more("wake_jobs", did_work=bool(count))
    return ChoreResult(again_in=again_in, waiting=set(places))

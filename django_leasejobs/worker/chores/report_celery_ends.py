"""Have Celery told of its tasks that ended outside an attempt, so that no canvas waits for ever."""

from django_leasejobs.store.celery_jobs import enqueue_reports

from .base import BATCH, ChoreContext, ChoreResult


def run(context: ChoreContext) -> ChoreResult:
    enqueued = enqueue_reports(BATCH)
    return ChoreResult(
        again_in=0.0 if enqueued == BATCH else None, wake={"find_work": 0.0} if enqueued else {}
    )

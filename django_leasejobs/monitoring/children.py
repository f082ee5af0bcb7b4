"""The children of a `gather`. Only a few of them are ever read."""

from dataclasses import dataclass

from django.db.models import Count, OuterRef, QuerySet, Subquery

from django_leasejobs import batches
from django_leasejobs.models import Batch, Job, SharedChild, Step
from django_leasejobs.store import wait_reports
from django_leasejobs.values.states import FINISHED

# Those that an operator looks for come first.
_ORDER = ("dead", "leased", "waiting", "ready", "blocked", "scheduled", "cancelled")


@dataclass(frozen=True, slots=True, kw_only=True)
class ChildCounts:
    total: int = 0
    done: int = 0
    dead: int = 0
    cancelled: int = 0
    # How many of `total` are other jobs, which held the key of a child.
    shared: int = 0

    @property
    def pending(self) -> int:
        return self.total - self.done - self.dead - self.cancelled


def count_children(gather: Step) -> ChildCounts | None:
    """None if the children are pruned."""
    if gather.batch_id is None:
        return ChildCounts() if gather.state == "done" else None
    if not (own := batches.counts(Batch.objects.filter(pk=gather.batch_id)).get(gather.batch_id)):
        return None
    state = Subquery(Job.objects.filter(pk=OuterRef("child_id")).values("state"))
    shared = dict(_shared(gather).annotate(of=state).values_list("of").annotate(n=Count("*")))
    return ChildCounts(
        total=own.total + sum(shared.values()),
        done=own.done + shared.get("done", 0) + shared.get(None, 0),
        dead=own.dead + shared.get("dead", 0),
        cancelled=own.cancelled + shared.get("cancelled", 0),
        shared=sum(shared.values()),
    )


def some_children(gather: Step, counts: ChildCounts, most: int, *, pending: bool) -> list[int]:
    """The ids of up to `most` children: dead ones, then unfinished ones, then the others."""
    if gather.batch_id is None:
        return []
    ids: list[int] = []
    for state in _ORDER:
        present = getattr(counts, state) if state in FINISHED else counts.pending
        if present and len(ids) < most and not (pending and state in FINISHED):
            ids += wait_reports.members_in(gather.batch_id, state, most - len(ids))
    if counts.shared and len(ids) < most:
        shared = Job.objects.filter(pk__in=_shared(gather).values("child_id"))
        shared = shared.filter(finished_at=None) if pending else shared
        ids += shared.order_by("pk").values_list("pk", flat=True)[: most - len(ids)]
    if counts.done and len(ids) < most and not pending:
        own = Batch.objects.filter(pk=gather.batch_id)
        for batch in own.only("first_member_id", "last_member_id"):
            done = batch.jobs().filter(state="done").order_by("pk")
            ids += done.values_list("pk", flat=True)[: most - len(ids)]
    return list(dict.fromkeys(ids))


def _shared(gather: Step) -> QuerySet[SharedChild]:
    return SharedChild.objects.filter(job_id=gather.job_id, batch_id=gather.batch_id or 0)

"""The jobs that the health check looks at for each schedule."""

from typing import Self

from django.db import models
from django.db.models import Case, F, OuterRef, Subquery, Value, When
from django.db.models.lookups import Exact, IsNull

from django_leasejobs import conf

from .base import UNENFORCED, PinnedModel
from .failures import DeadLetter
from .fields import InstantField
from .jobs import Job


class WatchedJobQuerySet(models.QuerySet["WatchedJob"]):
    def with_outcome(self) -> Self:
        """Annotate `outcome`: "dead" if a letter is open, "unfinished", or else "settled"."""
        # Scalar subqueries, which the planner cannot turn into a scan of the job table.
        letter = DeadLetter.objects.open().filter(job=OuterRef("job")).values("id")[:1]
        job = Job.objects.filter(pk=OuterRef("job")).values_list(IsNull(F("finished_at"), True))
        outcome = Case(
            When(IsNull(Subquery(letter), False), then=Value("dead")),
            When(Exact(Subquery(job), True), then=Value("unfinished")),
            default=Value("settled"),
        )
        return self.annotate(outcome=outcome)

    def dead(self) -> Self:
        return self.filter(job__in=DeadLetter.objects.open().values("job_id"))

    def dying(self) -> Self:
        """The dead jobs after which no job of the same schedule has settled."""
        later = WatchedJobQuerySet(self.model).filter(
            schedule=OuterRef("schedule"), id__gt=OuterRef("id")
        )
        settled = later.with_outcome().filter(outcome="settled").values("id")[:1]  # type: ignore[misc]
        return self.dead().filter(IsNull(Subquery(settled), True))


class WatchedJob(PinnedModel):
    """A recent job of a schedule. Several are kept, as the next may start before one ends."""

    schedule = models.ForeignKey("Schedule", models.CASCADE, related_name="+", **UNENFORCED)
    occurrence = InstantField()
    # The job may have been pruned, but never while it has an open dead letter.
    job = models.ForeignKey(Job, models.DO_NOTHING, db_constraint=False, related_name="+")

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_watchedjob"
        default_permissions = ()
        indexes = (models.Index("schedule", "id", name="leasejobs_watchedjob_order"),)

    def __str__(self) -> str:
        return f"Job #{self.job_id} of schedule #{self.schedule_id}"


def watched_jobs() -> WatchedJobQuerySet:
    return WatchedJobQuerySet(WatchedJob, using=conf.alias())

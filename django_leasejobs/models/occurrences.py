"""The history of a schedule's occurrences."""

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from .base import UNENFORCED, PinnedModel, loose_key, unique
from .fields import InstantField
from .jobs import Job
from .schedules import Schedule

_RAN = Q(outcome__in=["fired", "backfilled"])


class Occurrence(PinnedModel):
    """Consecutive occurrences, from `first_at` to `last_at`, that had the same outcome.

    A schedule that fires without a gap has one record, however long it runs.
    """

    class Outcome(models.TextChoices):
        FIRED = "fired", _("fired")
        BACKFILLED = "backfilled", _("backfilled")
        MANUAL = "manual", _("run by hand")
        MISSED = "missed", _("skipped: not fired in time")
        OVERLAP = "overlap", _("skipped: an earlier job was unfinished")
        PAUSED = "paused", _("skipped: paused")
        RETIRED = "retired", _("skipped: retired")
        CHANGED = "changed", _("skipped: the times were changed")
        FORGOTTEN = "forgotten", _("no longer on record")

    # With a constraint, deleting a schedule could fail because it fired at that moment.
    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="history", **UNENFORCED)
    outcome = models.TextField(_("outcome"), choices=Outcome)
    first_at = InstantField(_("first occurrence"))
    last_at = InstantField(_("last occurrence"))
    # None when there were too many to count.
    count = models.BigIntegerField(_("occurrences"), null=True)
    # The schedule's timing at that time. It defines the occurrences from first_at to last_at.
    cron = models.TextField(_("cron expression"))
    every = models.FloatField(_("every (seconds)"), null=True)
    timezone = models.TextField(_("time zone"))
    # The last occurrence's job. If it was pruned, select_related gives None.
    job = loose_key(Job, _("latest job"))

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_occurrence"
        verbose_name = _("occurrence")
        verbose_name_plural = _("occurrences")
        default_permissions = ()
        indexes = (models.Index("schedule", "id", name="leasejobs_occurrence_order"),)
        constraints = (unique("leasejobs_occurrence_once", "schedule", "first_at", condition=_RAN),)

    def __str__(self) -> str:
        return f"{self.first_at.isoformat()} to {self.last_at.isoformat()}: {self.outcome}"

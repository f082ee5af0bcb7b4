"""Batches of jobs, and trial replays of dead letters."""

from django.db import models
from django.db.models import F, Q, QuerySet
from django.utils.translation import gettext_lazy as _

from .base import UNENFORCED, PinnedModel, partial_index, unique
from .fields import InstantField, PayloadField
from .jobs import Job
from .key_field import KeyField

# A worker of 0.1.0 changes `awaited_job_id` and not `watched_job_id`, so the two can differ.
_UNWATCHED = Q(closed_at__isnull=True) & (
    Q(watched_job_id__isnull=True)
    | Q(awaited_job_id__isnull=True)
    | Q(watched_job_id__lt=F("awaited_job_id"))
    | Q(watched_job_id__gt=F("awaited_job_id"))
)


class Batch(PinnedModel):
    """A group of jobs whose end can trigger callbacks. Members never write to this row."""

    class State(models.TextChoices):
        RUNNING = "running", _("running")
        SUCCEEDED = "succeeded", _("succeeded")
        # Some members are dead or cancelled. Replaying the dead ones can still make it succeed.
        INCOMPLETE = "incomplete", _("incomplete")
        CANCELLED = "cancelled", _("cancelled")

    key = KeyField(_("key"), null=True)
    # The handler of its first member, which helps people to tell batches apart.
    name = models.TextField(_("handler"), db_default="")
    total = models.BigIntegerField(_("members"), db_default=0)
    duplicates = models.BigIntegerField(_("duplicates"), db_default=0)
    # Members that are done are in no batch index, so they are found by this range of ids.
    first_member_id = models.BigIntegerField(null=True)
    last_member_id = models.BigIntegerField(null=True)
    # Counts of pruned members. The number that are done is computed from `total`.
    pruned_cancelled = models.BigIntegerField(db_default=0)
    pruned_dead = models.BigIntegerField(db_default=0)

    # Each callback as a dict, with its handler under "name", and the id of its job once enqueued.
    on_finish = PayloadField(null=True)
    on_success = PayloadField(null=True)
    on_finish_job_id = models.BigIntegerField(null=True)
    on_success_job_id = models.BigIntegerField(null=True)
    # The job whose handler opened the batch.
    parent_job_id = models.BigIntegerField(null=True)
    # One job that the batch is waiting for. Until that job ends, workers skip the batch.
    awaited_job_id = models.BigIntegerField(null=True)
    # Equal to `awaited_job_id` while that job is marked, so that no poll has to read this batch.
    watched_job_id = models.BigIntegerField(null=True)
    # True if the members are the children of a `gather` in the parent job.
    gathered = models.BooleanField(null=True)

    created_at = InstantField(_("created at"))
    finished_at = InstantField(_("finished at"), null=True)
    succeeded_at = InstantField(_("succeeded at"), null=True)
    cancelled_at = InstantField(_("cancelled at"), null=True)
    # Set when neither a member nor the parent can run again. Pruning counts from here.
    closed_at = InstantField(_("closed at"), null=True)

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_batch"
        verbose_name = _("batch")
        verbose_name_plural = _("batches")
        default_permissions = ("view",)
        permissions = (("cancel_batch", "Can cancel batch"),)
        indexes = (
            partial_index("leasejobs_batch_open", Q(closed_at__isnull=True), "id"),
            partial_index("leasejobs_batch_unwatched", _UNWATCHED, "id"),
            partial_index(
                "leasejobs_batch_watched", Q(watched_job_id__isnull=False), "watched_job_id"
            ),
            partial_index("leasejobs_batch_closed", Q(closed_at__isnull=False), "closed_at"),
        )
        constraints = (unique("leasejobs_batch_key", "key", condition=Q(key__isnull=False)),)

    def __str__(self) -> str:
        return f"Batch #{self.pk}"

    @property
    def state(self) -> "Batch.State":
        if self.succeeded_at:
            return self.State.SUCCEEDED
        if self.cancelled_at:
            return self.State.CANCELLED
        return self.State.INCOMPLETE if self.finished_at else self.State.RUNNING

    @property
    def can_be_cancelled(self) -> bool:
        return not (self.succeeded_at or self.cancelled_at or self.closed_at)

    def jobs(self) -> QuerySet[Job]:
        """The members that are not pruned. Unlike `members`, this never scans the job table."""
        ids = (self.first_member_id or 0, self.last_member_id or 0)
        return Job.objects.filter(pk__range=ids, batch_id=self.pk)


class Trial(PinnedModel):
    """A replay of a few dead letters. If those jobs succeed, the other letters are replayed."""

    class State(models.TextChoices):
        TRYING = "trying", _("trying")
        RELEASING = "releasing", _("releasing")
        PASSED = "passed", _("passed")
        FAILED = "failed", _("failed")

    state = models.TextField(_("state"), choices=State)
    # The handler and cause that all its letters share, or "" if they differ.
    name = models.TextField(_("handler"), db_default="")
    cause = models.TextField(_("cause"), db_default="")
    total = models.BigIntegerField(_("dead letters"), db_default=0)
    sample_job_ids = PayloadField(_("sample"), default=list)
    # How many letters outside the sample have been replayed.
    released = models.BigIntegerField(_("released"), db_default=0)
    failed_job_id = models.BigIntegerField(null=True)
    error = models.TextField(_("error"), db_default="")
    created_at = InstantField(_("created at"))
    # Set when no letter belongs to the trial any more.
    closed_at = InstantField(_("closed at"), null=True)

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_trial"
        verbose_name = _("trial replay")
        verbose_name_plural = _("trial replays")
        default_permissions = ("view",)
        indexes = (partial_index("leasejobs_trial_open", Q(closed_at__isnull=True), "id"),)

    def __str__(self) -> str:
        return f"Trial #{self.pk}"


class TrialLetter(PinnedModel):
    """A dead letter that belongs to an open trial."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="+", **UNENFORCED)
    letter_id = models.BigIntegerField(unique=True)
    # Set for the letters of the sample, which are already replayed.
    sample_job_id = models.BigIntegerField(null=True)

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_trialletter"
        default_permissions = ()
        indexes = (
            partial_index(
                "leasejobs_trial_rest", Q(sample_job_id__isnull=True), "trial", "letter_id"
            ),
            partial_index("leasejobs_trial_sample", Q(sample_job_id__isnull=False), "trial"),
        )

    def __str__(self) -> str:
        return f"Dead letter #{self.letter_id} of trial #{self.trial_id}"

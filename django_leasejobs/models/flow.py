"""What flow control remembers: batches, starts under a rate, and effects done once."""

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from .base import PinnedModel
from .fields import InstantField, PayloadField


class Batch(PinnedModel):
    """Jobs that are waited for together. Members never write to this row."""

    key = models.TextField(_("key"), null=True)
    # The handler of its first member, to tell batches apart by.
    name = models.TextField(_("handler"), db_default="")
    total = models.BigIntegerField(_("members"), db_default=0)
    duplicates = models.BigIntegerField(_("duplicates"), db_default=0)
    # Members that were pruned without being done. Those that are done need no count.
    pruned_cancelled = models.BigIntegerField(db_default=0)
    pruned_dead = models.BigIntegerField(db_default=0)
    on_finish = PayloadField(null=True)
    on_success = PayloadField(null=True)
    created_at = InstantField(_("created at"))
    finished_at = InstantField(_("finished at"), null=True)
    succeeded_at = InstantField(_("succeeded at"), null=True)
    # Set when nothing more can happen: it succeeded, or finished and never can.
    closed_at = InstantField(_("closed at"), null=True)

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_batch"
        verbose_name = _("batch")
        verbose_name_plural = _("batches")
        default_permissions = ("view",)
        permissions = (("cancel_batch", "Can cancel batch"),)
        indexes = (models.Index("closed_at", name="leasejobs_batch_closed"),)
        constraints = (
            models.UniqueConstraint(
                fields=["key"], condition=Q(key__isnull=False), name="leasejobs_batch_key"
            ),
        )

    def __str__(self) -> str:
        return f"Batch #{self.pk}"


class Start(PinnedModel):
    """A start that counts against its limit's rate until `counts_until`."""

    limit_key = models.TextField()
    job_id = models.BigIntegerField()
    token = models.BigIntegerField()
    started_at = InstantField()
    counts_until = InstantField()

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_start"
        default_permissions = ()
        indexes = (
            models.Index("limit_key", "started_at", name="leasejobs_start_limit"),
            models.Index("counts_until", name="leasejobs_start_expiry"),
        )
        constraints = (
            models.UniqueConstraint(fields=["job_id", "token"], name="leasejobs_start_once"),
        )

    def __str__(self) -> str:
        return f"Start of job #{self.job_id}"


class Once(PinnedModel):
    """A key under which `once` has committed."""

    key = models.TextField()
    created_at = InstantField()
    expires_at = InstantField(null=True)

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_once"
        default_permissions = ()
        indexes = (
            models.Index(
                "expires_at", condition=Q(expires_at__isnull=False), name="leasejobs_once_expiry"
            ),
        )
        constraints = (models.UniqueConstraint(fields=["key"], name="leasejobs_once_key"),)

    def __str__(self) -> str:
        return self.key

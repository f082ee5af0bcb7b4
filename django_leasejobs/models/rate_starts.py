"""Recent starts of jobs that have a `rate` limit."""

from django.db import models

from .base import PinnedModel, unique
from .fields import InstantField


class Start(PinnedModel):
    """One start of a job. It counts against the limit's rate until `counts_until`."""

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
        constraints = (unique("leasejobs_start_once", "job_id", "token"),)

    def __str__(self) -> str:
        return f"Start of job #{self.job_id}"

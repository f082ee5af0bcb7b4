"""Counters that remain after jobs are pruned. Workers add to them in batches."""

from django.db import models

from .base import PinnedModel, unique
from .fields import InstantField

# The histogram buckets' upper bounds in seconds. Stored rows name them, so never remove one.
BUCKETS = (
    *(0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 25, 45, 60),
    *(120, 300, 600, 1200, 1800, 2700, 3600, 7200, 21600, 86400, float("inf")),
)


class Total(PinnedModel):
    """One measure of one handler in one queue, over a minute, an hour or all time.

    The measures are "done", "failed" (every counted failure), "dead", "expired" (leases
    reclaimed), "lost" (leases that a worker found it had lost), and for each of "run" and
    "wait", "run_count", "run_sum" and a count per bucket such as "run_le_0.25". Buckets are not
    cumulative, and are not kept by the minute.
    """

    class Span(models.TextChoices):
        MINUTE = "minute"
        HOUR = "hour"
        EVER = "ever"

    span = models.TextField(choices=Span)
    start = InstantField()
    queue = models.TextField()
    name = models.TextField()
    measure = models.TextField()
    value = models.FloatField()

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_total"
        default_permissions = ()
        constraints = (unique("leasejobs_total_once", "span", "start", "queue", "name", "measure"),)

    def __str__(self) -> str:
        return f"{self.name} {self.measure}"

"""Registered workers, and paused queues."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from .base import PinnedModel, unique
from .fields import InstantField, PayloadField


class Worker(PinnedModel):
    """One `runjobs` command. It is live until `expires_at`. Leases do not depend on this row."""

    # The value of `leased_by` in the jobs that it holds.
    name = models.TextField(_("name"))
    host = models.TextField(_("host"))
    pid = models.BigIntegerField(_("process id"))
    version = models.TextField(_("version"))
    # None when it serves all queues.
    queues = PayloadField(_("queues"), null=True)
    # The handler names that it knows, with aliases, and the schedules that its code declares.
    handlers = PayloadField(_("handlers"), default=list)
    schedules = PayloadField(_("schedules"), default=list)
    threads = models.IntegerField(_("threads"))
    # The async jobs that it can hold beside its threads. None without --async-concurrency.
    async_slots = models.IntegerField(_("async slots"), null=True)
    grace = models.FloatField(_("grace"))
    started_at = InstantField(_("started at"))
    heartbeat_at = InstantField(_("last heartbeat"))
    expires_at = InstantField(_("live until"))
    # When its shutdown grace began. From then on it claims no job.
    stopping_at = InstantField(_("stopping since"), null=True)
    stopped_at = InstantField(_("stopped at"), null=True)
    # How many times it has added to the totals. This makes it safe to repeat that write.
    tallies = models.BigIntegerField(db_default=0)

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_worker"
        verbose_name = _("worker")
        verbose_name_plural = _("workers")
        default_permissions = ("view",)
        constraints = (unique("leasejobs_worker_name", "name"),)

    def __str__(self) -> str:
        return self.name


class Queue(PinnedModel):
    """A queue that has been paused at some time. Other queues have no row."""

    name = models.TextField(_("name"))
    paused_at = InstantField(_("paused at"), null=True)
    # A queue's age counts from here at the earliest.
    resumed_at = InstantField(_("resumed at"), null=True)

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_queue"
        verbose_name = _("queue")
        verbose_name_plural = _("queues")
        default_permissions = ("view",)
        permissions = (("pause_queue", "Can pause queue"), ("resume_queue", "Can resume queue"))
        constraints = (unique("leasejobs_queue_name", "name"),)

    def __str__(self) -> str:
        return self.name

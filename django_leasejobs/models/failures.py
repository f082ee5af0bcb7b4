"""Failed attempts, and the dead letters of jobs that have no attempts left."""

from typing import ClassVar, Self

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from .base import UNENFORCED, PinnedManager, PinnedModel, partial_index, unique
from .fields import InstantField, PayloadField
from .jobs import Job


class Failure(PinnedModel):
    """A failed attempt. It counts against `max_attempts` only if `counted` is true."""

    class Kind(models.TextChoices):
        RAISED = "raised", _("raised")
        TIMEOUT = "timeout", _("timed out")
        LOST = "lost", _("lost")
        EXPIRED = "expired", _("lease expired")
        REFUSED = "refused", _("refused by the database")

    job = models.ForeignKey(Job, models.CASCADE, related_name="history", **UNENFORCED)
    token = models.BigIntegerField()
    attempt = models.BigIntegerField(_("attempt"))
    kind = models.TextField(_("kind"), choices=Kind)
    counted = models.BooleanField(_("counted"))
    worker = models.TextField(_("worker"))
    started_at = InstantField(_("started at"), null=True)
    failed_at = InstantField(_("failed at"))
    exception = models.TextField(_("exception"))
    error = models.TextField(_("error"))
    traceback = models.TextField(_("traceback"))
    # The attempt's latest log lines, masked.
    log = models.TextField(_("log"), null=True)

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_failure"
        verbose_name = _("failed attempt")
        verbose_name_plural = _("failed attempts")
        default_permissions = ()
        constraints = (unique("leasejobs_failure_once", "job", "token"),)

    def __str__(self) -> str:
        return f"Attempt {self.attempt} of job #{self.job_id}"


class DeadLetterQuerySet(models.QuerySet["DeadLetter"]):
    def open(self) -> Self:
        """The letters that were neither replayed nor discarded."""
        return self.filter(closed_at__isnull=True)


DeadLetterManager = PinnedManager.from_queryset(DeadLetterQuerySet)


class DeadLetter(PinnedModel):
    """A record that a job died. A job that dies again after a replay gets a new letter."""

    class Resolution(models.TextChoices):
        REPLAYED = "replayed", _("replayed")
        DISCARDED = "discarded", _("discarded")

    job = models.ForeignKey(
        Job, models.CASCADE, related_name="dead_letters", verbose_name=_("job"), **UNENFORCED
    )
    token = models.BigIntegerField()
    name = models.TextField(_("handler"))
    queue = models.TextField(_("queue"))
    error = models.TextField(_("error"))
    exception = models.TextField(_("exception"))
    # The innermost frame of the application's own code, as "module.function".
    frame = models.TextField(_("raised in"))
    # A short hash of name, exception and frame, shared by the letters of one cause.
    cause = models.TextField(_("cause"))
    died_at = InstantField(_("died at"))
    closed_at = InstantField(_("closed at"), null=True)
    resolution = models.TextField(_("resolution"), choices=Resolution, db_default="")
    # The job's previous arguments, if the replay changed them.
    old_args = PayloadField(_("former positional arguments"), null=True)
    old_kwargs = PayloadField(_("former keyword arguments"), null=True)
    # The job that `on_dead` enqueued for this death. It may have been pruned since.
    on_dead_job_id = models.BigIntegerField(null=True)

    objects: ClassVar = DeadLetterManager()

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_deadletter"
        verbose_name = _("dead letter")
        verbose_name_plural = _("dead letters")
        default_permissions = ("view",)
        permissions = (
            ("replay_deadletter", "Can replay dead letter"),
            ("edit_deadletter", "Can edit the arguments of a dead letter"),
            ("discard_deadletter", "Can discard dead letter"),
        )
        indexes = (
            partial_index(
                "leasejobs_letter_open", Q(closed_at__isnull=True), "cause", "died_at", "queue"
            ),
            models.Index("died_at", "queue", name="leasejobs_letter_died"),
            partial_index("leasejobs_letter_discarded", Q(resolution="discarded"), "closed_at"),
        )
        constraints = (unique("leasejobs_letter_once", "job", "token"),)

    def __str__(self) -> str:
        return f"{self.name} #{self.job_id}"

    @property
    def traceback(self) -> str:
        """The traceback of the last attempt."""
        last = Failure.objects.filter(job_id=self.job_id, token=self.token)
        return last.values_list("traceback", flat=True).first() or ""

    @property
    def failed_step(self) -> str | None:
        """The name of the workflow's step whose failure this is. An undo is "undo NAME"."""
        step = self.frame.partition(", in ")[0]
        return step.removeprefix("step ") if step.startswith("step ") else None

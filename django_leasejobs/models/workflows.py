"""What workflows store: their steps, the events that are sent, and who waits for what."""

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from django_leasejobs.values.step_labels import step_label

from .base import UNENFORCED, PinnedModel, loose_key, partial_index, unique
from .fields import InstantField, PayloadField
from .jobs import Job
from .key_field import KeyField


class Step(PinnedModel):
    """The record of one step, sleep, wait or gather of a job. It is pruned with the job."""

    class Kind(models.TextChoices):
        STEP = "step", _("step")
        SLEEP = "sleep", _("sleep")
        EVENT = "event", _("wait for an event")
        GATHER = "gather", _("gather")
        # It has the name, the key and the number of the step that it undoes.
        UNDO = "undo", _("undo")
        # All that `start_over` leaves of the history. Its `attempts` counts those calls.
        START_OVER = "start_over", _("start over")

    class State(models.TextChoices):
        WAITING = "waiting", _("waiting")
        RETRYING = "retrying", _("retrying")
        DONE = "done", _("done")
        FAILED = "failed", _("failed")
        TIMED_OUT = "timed_out", _("timed out")
        # An operator has gone back to this step or an earlier one, so it will run again.
        REWOUND = "rewound", _("rewound")

    job = models.ForeignKey(Job, models.CASCADE, related_name="steps", **UNENFORCED)
    # The order in which the job's records were last written. It may have gaps.
    position = models.IntegerField(_("position"))

    # These four identify the record within its job. A wait is named after its event.
    kind = models.TextField(_("kind"), choices=Kind)
    name = models.TextField(_("name"))
    key = models.TextField(_("key"))
    number = models.IntegerField(_("number"))

    state = models.TextField(_("state"), choices=State)
    # For a gather, `args` has the number of children, a digest of their calls, and their handlers.
    args = PayloadField(_("positional arguments"), null=True)
    kwargs = PayloadField(_("keyword arguments"), null=True)
    # What the step returned, or the event's data. For a gather, see `workflows.children`.
    result = PayloadField(_("result"), null=True)
    attempts = models.IntegerField(_("attempts"))
    # The failures that count against the step's `max_attempts`. A replay resets them.
    failures = models.IntegerField(_("failures"))
    exception = models.TextField(_("exception"), null=True)
    error = models.TextField(_("error"), null=True)
    frame = models.TextField(_("raised in"), null=True)
    traceback = models.TextField(_("traceback"), null=True)
    # The handler caught this failure and went on to other steps, so a replay leaves it as it is.
    handled = models.BooleanField(null=True)
    # For a step that has run and has an `undo`: the module that declares the step.
    undo_module = models.TextField(null=True)
    # A gather's children.
    batch = loose_key("Batch", _("batch"))

    # When the first attempt or the wait began.
    started_at = InstantField(_("started at"))
    finished_at = InstantField(_("finished at"), null=True)
    # When a sleep ends, or a wait times out.
    until = InstantField(_("until"), null=True)

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_step"
        verbose_name = _("step")
        verbose_name_plural = _("steps")
        default_permissions = ()
        permissions = (
            ("end_sleep", "Can end the sleep of a workflow"),
            ("replay_step", "Can replay a workflow from an earlier step"),
        )
        constraints = (unique("leasejobs_step_once", "job", "kind", "name", "key", "number"),)

    def __str__(self) -> str:
        return f"{self.label} of job #{self.job_id}"

    @property
    def label(self) -> str:
        """The name that `actions.replay(from_step=)` takes for exactly this record."""
        return step_label(self.kind, self.name, self.key, self.number)

    @property
    def abandoned(self) -> bool:
        """The job has ended or is being undone, and has left this record unfinished."""
        if self.state not in {"waiting", "retrying"}:
            return False
        undoing = self.job.workflow == "undoing" and self.kind != "undo"
        return undoing or self.job.state in {"cancelled", "done"}


class Event(PinnedModel):
    """What `send` stored. The first one of a name stays until it expires."""

    name = KeyField(_("name"))
    data = PayloadField(_("data"), null=True)
    sent_at = InstantField(_("sent at"))
    expires_at = InstantField(_("expires at"), null=True)
    # Set once a worker has told every job that was waiting for it.
    delivered = models.BooleanField(db_default=False)

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_event"
        verbose_name = _("event")
        verbose_name_plural = _("events")
        default_permissions = ("view",)
        permissions = (("send_event", "Can send event"),)
        indexes = (
            partial_index("leasejobs_event_new", Q(delivered=False), "sent_at"),
            partial_index("leasejobs_event_expiry", Q(expires_at__isnull=False), "expires_at"),
        )
        constraints = (unique("leasejobs_event_name", "name"),)

    def __str__(self) -> str:
        return str(self.name)


class Wait(PinnedModel):
    """What wakes a `waiting` job. The row lasts as long as its step waits."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="waits", **UNENFORCED)
    step = models.OneToOneField(Step, models.DO_NOTHING, related_name="+", db_constraint=False)
    event = KeyField(_("event"), null=True)
    arrived = models.BooleanField(db_default=False)
    # For a gather: its batch, and the one child whose end makes a worker look at the others.
    batch_id = models.BigIntegerField(null=True)
    watched_job_id = models.BigIntegerField(null=True)
    # When a worker should act: at the timeout, or since the event came or that child ended.
    due_at = InstantField(_("due at"), null=True)

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_wait"
        default_permissions = ()
        indexes = (
            models.Index("job", name="leasejobs_wait_job"),
            partial_index("leasejobs_wait_event", Q(event__isnull=False), "event", "arrived"),
            partial_index(
                "leasejobs_wait_watched", Q(watched_job_id__isnull=False), "watched_job_id"
            ),
            partial_index("leasejobs_wait_due", Q(due_at__isnull=False), "due_at"),
        )

    def __str__(self) -> str:
        return f"Wait of job #{self.job_id}"


class SharedChild(PinnedModel):
    """A child of a gather that is no member of its batch, since another job held its key."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+", **UNENFORCED)
    batch_id = models.BigIntegerField()
    # The child's index among the gather's results.
    place = models.BigIntegerField()
    child_id = models.BigIntegerField()

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_sharedchild"
        default_permissions = ()
        indexes = (
            models.Index("job", "batch_id", "place", name="leasejobs_shared_place"),
            models.Index("child_id", name="leasejobs_shared_child"),
        )

    def __str__(self) -> str:
        return f"Job #{self.child_id} as a child of job #{self.job_id}"

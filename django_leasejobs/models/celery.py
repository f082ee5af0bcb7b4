"""What Celery's tasks store beside their jobs. A task that simply succeeds needs none of it."""

from django.db import models

from .base import PinnedModel, unique
from .fields import InstantField


class CeleryState(PinnedModel):
    """What a job's row cannot say about a task: a custom state, an exception, or a saved group."""

    task_id = models.TextField()
    state = models.TextField()
    # Celery's own record, in its result serializer and then in base64.
    payload = models.TextField()
    # The task's latest job, and that job's token, when this was stored. 0 if there was no job.
    job_id = models.BigIntegerField()
    token = models.BigIntegerField()
    # Whether it stands in for the result of a job that is done.
    final = models.BooleanField()
    # The failure that this state comes from. A replay of that job makes the state void.
    failed_job_id = models.BigIntegerField(null=True)
    failed_token = models.BigIntegerField(null=True)
    stored_at = InstantField()

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_celerystate"
        default_permissions = ()
        indexes = (models.Index("stored_at", name="leasejobs_celerystate_stored"),)
        constraints = (unique("leasejobs_celerystate_task", "task_id"),)

    def __str__(self) -> str:
        return f"{self.task_id}: {self.state}"


class Chord(PinnedModel):
    """The count of a chord's members. Each member's end locks this row."""

    group_id = models.TextField()
    # Null until the last member is about to be enqueued. `added` counts `add_to_chord`.
    size = models.IntegerField(null=True)
    added = models.IntegerField(db_default=0)
    succeeded = models.IntegerField(db_default=0)
    failed = models.IntegerField(db_default=0)
    # For a header with groups inside it, its results' ids as they are nested, in JSON.
    shape = models.TextField(null=True)
    errbacks_called = models.BooleanField(db_default=False)
    fired = models.BooleanField(db_default=False)
    changed_at = InstantField()

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_chord"
        default_permissions = ()
        indexes = (models.Index("changed_at", name="leasejobs_chord_changed"),)
        constraints = (unique("leasejobs_chord_group", "group_id"),)

    def __str__(self) -> str:
        return self.group_id


class ChordPart(PinnedModel):
    """How one member of a chord ended. It is kept until the chord's body is enqueued."""

    group_id = models.TextField()
    task_id = models.TextField()
    position = models.IntegerField(null=True)
    # The result or the exception, stored like `CeleryState.payload`.
    payload = models.TextField()
    # For a member that failed, the job whose replay would mend that. Otherwise null.
    failed_job_id = models.BigIntegerField(null=True)
    failed_token = models.BigIntegerField(null=True)

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_chordpart"
        default_permissions = ()
        constraints = (unique("leasejobs_chordpart_once", "group_id", "task_id"),)

    def __str__(self) -> str:
        return f"{self.task_id} in {self.group_id}"

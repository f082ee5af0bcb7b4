"""The job, and its recent starts. Only `store` changes them."""

from typing import Any, Protocol

from django.db import models
from django.db.models import F, Q
from django.utils.translation import gettext_lazy as _

from django_leasejobs.values.durations import Duration
from django_leasejobs.values.states import PRUNABLE, QUEUED, State

from .base import PinnedModel, loose_key, partial_index, unique
from .fields import BytewiseTextField, InstantField, PayloadField
from .key_field import KeyField

_ORDER = (-F("priority"), "run_at", "id")
_WAITS = Q(state__in=list(QUEUED), due_at__isnull=False)
_MAY_BE_PRUNED = Q(state__in=list(PRUNABLE), key_held=False)
IN_LINE = Q(behind__isnull=False) & ~Q(state__in=["done", "cancelled"])
_IN_TURNS = Q(state__range=("blocked", "blocked"), turn_key__isnull=False)
_TURN_ORDER = ("priority", F("turn_key").desc(), "turn_subkey", "run_at", "id")
_MAY_EXPIRE = Q(expires_at__isnull=False, finished_at__isnull=True)
_WATCHED_AND_ENDED = Q(watched__isnull=False, finished_at__isnull=False)
_DEBOUNCED = Q(debounce_count__isnull=False, finished_at__isnull=True)
_UNREPORTED = Q(state__in=["dead", "cancelled"], task_id__isnull=False) & (
    Q(reported_token__isnull=True) | Q(reported_token__lt=F("token"))
)


class ResultReader(Protocol):
    """Waits for a job's end. It needs the store, so `results.waiting` implements it."""

    def get_result(self, job_id: int, timeout: Duration | None) -> Any: ...
    async def aget_result(self, job_id: int, timeout: Duration | None) -> Any: ...


_result_reader: ResultReader


def register_result_reader(reader: ResultReader) -> None:
    global _result_reader  # noqa: PLW0603
    _result_reader = reader


class Job(PinnedModel):
    """One call of a handler: its name, its arguments and its current state."""

    name = models.TextField(_("handler"))
    queue = models.TextField(_("queue"))
    state = models.TextField(_("state"), choices=State)
    priority = models.SmallIntegerField(_("priority"), db_default=0)
    args = PayloadField(_("positional arguments"), default=list)
    kwargs = PayloadField(_("keyword arguments"), default=dict)
    # Where the job came from: its captured context, a schedule, a callback's batch, or a trace.
    meta = PayloadField(null=True)
    scope = models.TextField(_("scope"), null=True)
    batch = loose_key("Batch", _("batch"), related_name="members")

    enqueued_at = InstantField(_("enqueued at"))
    run_at = InstantField(_("run at"))
    # The job's age counts from here. It is run_at, but never before the enqueue or the replay.
    due_at = InstantField(_("due at"), null=True)
    started_at = InstantField(_("last started at"), null=True)
    finished_at = InstantField(_("finished at"), null=True)
    # No attempt starts after this. The job then ends cancelled, without `cancel_requested`.
    expires_at = InstantField(_("expires at"), null=True)

    attempts = models.BigIntegerField(_("attempts"), db_default=0)
    failures = models.IntegerField(_("failures"), db_default=0)
    # Attempts during which the process died. After two, the job runs isolated (`apart`).
    losses = models.IntegerField(_("losses"), db_default=0)
    apart = models.BooleanField(_("runs apart"), db_default=False)

    token = models.BigIntegerField(_("token"), db_default=0)
    leased_by = models.TextField(_("leased by"), db_default="")
    leased_until = InstantField(_("leased until"), null=True)
    # The token of a lease whose handler has not been called, for a job that stores its start.
    unstarted_token = models.BigIntegerField(null=True)
    cancel_requested = models.BooleanField(_("cancel requested"), db_default=False)
    # A summary of the call's arguments, set when they did not fit a worker's handler.
    declined = models.TextField(null=True)

    key = KeyField(_("key"), null=True)
    key_held = models.BooleanField(_("holds its key"), db_default=False)
    # When the key is freed: "started", "finished", or "expired" (key_seconds after it is done).
    key_until = models.TextField(null=True)
    key_seconds = models.FloatField(null=True)
    key_expires_at = InstantField(_("key expires at"), null=True)
    # For a debounced job, how many enqueues it stands for.
    debounce_count = models.BigIntegerField(null=True)
    limit_key = models.TextField(_("limit"), null=True)
    # An ordered job's line, and whether it is behind in it or holds it. Null once it is discarded.
    line = models.TextField(_("line"), null=True)
    behind = models.BooleanField(null=True)
    # The limit that an ordered job comes under when it gets its line.
    line_limit_key = models.TextField(null=True)
    # What a fair job takes turns by: see `store.turns`.
    turn_key = models.TextField(null=True)
    turn_subkey = BytewiseTextField(null=True)

    # What the handler last gave to `current_job().progress`.
    progress_done = models.BigIntegerField(null=True)
    progress_total = models.BigIntegerField(null=True)
    checkpoint = PayloadField(_("checkpoint"), null=True)
    result = PayloadField(_("result"), null=True)
    # Set by `get_result`. Only the end of such a job is announced with NOTIFY.
    has_waiter = models.BooleanField(null=True)
    # The settings of the job to enqueue when this one dies: see `store.on_dead`.
    on_dead = PayloadField(null=True)
    # With `keep_logs`, the successful attempt's latest log lines, masked.
    log = models.TextField(_("log"), null=True)
    # Null until the job records a step. Then "recorded", "undoable" or "undoing": see `store.undo`.
    workflow = models.TextField(null=True)
    # The text of the RollBack that cancelled the job.
    cancel_reason = models.TextField(_("reason for the rollback"), null=True)
    # Set while a batch or a workflow needs to hear of this job's end: see `store.watches`.
    watched = models.BooleanField(null=True)
    # A Celery task's id. The last attempt that may call the task, and the last token whose end
    # Celery was told of: see `store.celery_jobs`.
    task_id = models.TextField(_("task id"), null=True)
    last_run_token = models.BigIntegerField(null=True)
    reported_token = models.BigIntegerField(null=True)

    #: True on a job that `enqueue` returned because its key was taken.
    duplicate = False

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_job"
        verbose_name = _("job")
        verbose_name_plural = _("jobs")
        default_permissions = ("view",)
        permissions = (
            ("cancel_job", "Can cancel job"),
            ("run_job", "Can run job now"),
            ("enqueue_job", "Can enqueue job"),
        )
        # Each condition matches exactly one statement, so stale statistics cannot make the planner
        # choose the wrong index. Priority is negated so that a row comparison can use the index.
        indexes = (
            partial_index("leasejobs_job_ready", Q(state="ready", apart=False), "queue", *_ORDER),
            partial_index("leasejobs_job_apart", Q(state="ready", apart=True), "queue", *_ORDER),
            partial_index(
                "leasejobs_job_blocked", Q(state="blocked"), "queue", "limit_key", *_ORDER
            ),
            partial_index("leasejobs_job_dead_line", Q(state="dead", behind=False), "finished_at"),
            partial_index("leasejobs_job_line", IN_LINE, "line", "behind", "id"),
            partial_index(
                "leasejobs_job_turn", _IN_TURNS, "apart", "limit_key", "queue", *_TURN_ORDER
            ),
            partial_index("leasejobs_job_scheduled", Q(state="scheduled"), "run_at"),
            partial_index("leasejobs_job_leased", Q(state="leased"), "limit_key"),
            partial_index("leasejobs_job_waiting", _WAITS, "queue", "state", "due_at"),
            partial_index("leasejobs_job_suspended", Q(state="waiting"), "queue"),
            partial_index("leasejobs_job_watched", _WATCHED_AND_ENDED, "id"),
            partial_index("leasejobs_job_expiry", _MAY_EXPIRE, "expires_at"),
            partial_index("leasejobs_job_debounced", _DEBOUNCED, "key"),
            partial_index("leasejobs_job_task", Q(task_id__isnull=False), "task_id", "id"),
            partial_index("leasejobs_job_unreported", _UNREPORTED, "finished_at"),
            partial_index("leasejobs_job_prunable", _MAY_BE_PRUNED, "state", "finished_at"),
            partial_index(
                "leasejobs_job_key_expiry", Q(key_expires_at__isnull=False), "key_expires_at"
            ),
            partial_index(
                "leasejobs_job_member", Q(batch__isnull=False) & ~Q(state="done"), "batch", "state"
            ),
        )
        constraints = (unique("leasejobs_job_key", "key", "name", condition=Q(key_held=True)),)

    def __str__(self) -> str:
        return f"{self.name} #{self.pk}"

    def get_result(self, timeout: Duration | None) -> Any:
        """Wait for the job to end, and return its result. With None, wait for ever.

        Raise JobFailed if it is dead or cancelled, and TimeoutError if it has not ended in time.
        Inside a job or a transaction, raise RuntimeError. The instance's fields do not change.
        """
        return _result_reader.get_result(self.pk, timeout)

    async def aget_result(self, timeout: Duration | None) -> Any:
        """`get_result`, to await. It holds no thread while it waits."""
        return await _result_reader.aget_result(self.pk, timeout)


class Start(PinnedModel):
    """One start of a job that has a `rate` limit. It counts against that until `counts_until`."""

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

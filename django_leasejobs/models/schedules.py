"""Recurring schedules."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime, tzinfo
from functools import partial
from typing import Any, ClassVar, Protocol, Self

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Case, F, Q, When
from django.db.models.functions import Coalesce, Now
from django.utils import timezone as django_timezone
from django.utils.translation import gettext_lazy as _

from django_leasejobs import conf
from django_leasejobs.cron import MAX_LENGTH, get_zone
from django_leasejobs.values.text import LONGEST_NAME

from .base import PinnedManager, PinnedModel, loose_key, partial_index
from .fields import InstantField, PayloadField
from .jobs import Job
from .schedule_fields import ArgumentsField, SecondsField
from .watched_jobs import watched_jobs

_TIMES = {"cron", "every", "timezone"}


class Editor(Protocol):
    """Validates and saves rows. It needs the handlers, so `schedules.editor` implements it."""

    def validate(self, schedule: "Schedule") -> dict[str, str]: ...
    def prepare_new(self, schedules: list["Schedule"], using: str) -> None: ...
    def set_next_runs(self, ids: list[int], using: str) -> None: ...
    def save(
        self, schedule: "Schedule", using: str, fields: Any, write: Callable[..., None]
    ) -> None: ...


_editor: Editor


def register_editor(editor: Editor) -> None:
    global _editor  # noqa: PLW0603
    _editor = editor


class _Epoch(models.Func):
    template = "date_part('epoch', %(expressions)s)"
    output_field = models.FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        template = "((julianday(%(expressions)s) - 2440587.5) * 86400)"
        return self.as_sql(compiler, connection, template=template)


class ScheduleQuerySet(models.QuerySet["Schedule"]):
    def active(self) -> Self:
        """The schedules that are neither paused nor retired."""
        return self.filter(next_run_at__isnull=False)

    def overdue(self, now: datetime | None = None) -> Self:
        """The schedules whose `lateness` exceeds `late_after`: the query form of `is_overdue`."""
        seconds = _Epoch(Now()) if now is None else now.timestamp()
        return self.alias(late_at=_Epoch("next_run_at") + F("late_after")).filter(
            next_run_at__lt=now or Now(), late_at__lt=seconds
        )

    def failing(self) -> Self:
        """The active schedules whose most recently ended job has an open dead letter."""
        return self.active().filter(pk__in=watched_jobs().dying().values("schedule_id"))

    def broken(self) -> Self:
        """The active schedules that cannot create a job. `error` says why."""
        return self.active().filter(retry_at__isnull=False)

    def bulk_create(self, objs: Iterable[Any], *args: Any, **kwargs: Any) -> list[Any]:
        """Validate every row as `save` does, before any is stored."""
        _editor.prepare_new(rows := list(objs), self.db)
        created = super().bulk_create(rows, *args, **kwargs)
        if _TIMES & set(kwargs.get("update_fields") or ()):
            # Existing rows were updated, so compute their next run from the new timing.
            self.filter(name__in=[row.name for row in rows]).update(cron=F("cron"))
        return created

    def bulk_update(self, objs: Iterable[Any], *args: Any, **kwargs: Any) -> int:
        """Update without validation, but store a zone object under a name that stands for it."""
        for row in (rows := list(objs)):
            if isinstance(zone := vars(row).get("timezone"), tzinfo):
                row.timezone = str(get_zone(zone))
        return super().bulk_update(rows, *args, **kwargs)

    def update(self, **kwargs: Any) -> int:
        """Update without validation. A new timing applies now, or a worker records its error."""
        if not _TIMES & kwargs.keys():
            return super().update(**kwargs)
        if isinstance(kwargs.get("timezone"), tzinfo):
            kwargs["timezone"] = str(get_zone(kwargs["timezone"]))
        ids = [] if "next_run_at" in kwargs else list(self.values_list("pk", flat=True))
        sooner = When(next_run_at__gt=Now(), then=Now())
        from_now = Case(sooner, default="next_run_at", output_field=InstantField())
        count = super().update(**{"next_run_at": from_now, "retry_at": None} | kwargs)
        _editor.set_next_runs(ids, self.db)
        return count


ScheduleManager = PinnedManager.from_queryset(ScheduleQuerySet)


class Schedule(PinnedModel):
    """A call of a handler, and when it recurs.

    `save` raises ValidationError for a row that could not fire. It writes only the editable fields
    of an existing row, so a stale instance cannot undo a pause or repeat an occurrence.
    """

    class CatchUp(models.TextChoices):
        LATEST = "latest", _("the latest missed occurrence")
        ALL = "all", _("all missed occurrences")
        NONE = "none", _("no missed occurrence")

    class Overlap(models.TextChoices):
        ALLOW = "allow", _("allow")
        SKIP = "skip", _("skip while a job is unfinished")

    name = models.CharField(_("name"), max_length=LONGEST_NAME, unique=True)
    handler = models.CharField(_("handler"), max_length=LONGEST_NAME)
    args = ArgumentsField(_("positional arguments"), default=list, blank=True)
    kwargs = ArgumentsField(_("keyword arguments"), default=dict, blank=True)
    # If blank, the handler's own queue and priority apply.
    queue = models.CharField(_("queue"), max_length=LONGEST_NAME, blank=True, default="")
    priority = models.SmallIntegerField(_("priority"), null=True, blank=True)

    cron = models.CharField(_("cron expression"), max_length=MAX_LENGTH, blank=True, default="")
    every = SecondsField(_("every (seconds)"), null=True, blank=True)
    timezone = models.CharField(_("time zone"), max_length=100, blank=True, default="")
    catch_up = models.CharField(_("catch up"), max_length=10, choices=CatchUp, default="latest")
    overlap = models.CharField(_("overlap"), max_length=10, choices=Overlap, default="allow")
    late_after = SecondsField(_("late after (seconds)"), default=300.0, blank=True)

    declared = models.BooleanField(_("declared in code"), default=False, editable=False)
    # The versions that code has declared, and the workers that declare the current one.
    declaration = PayloadField(null=True, editable=False)
    # What its jobs inherit: what middleware captured at run time, and the options of Celery's beat.
    meta = PayloadField(null=True, editable=False)
    paused_at = InstantField(_("paused at"), null=True, editable=False)
    retired_at = InstantField(_("retired at"), null=True, editable=False)

    # Occurrences from this time on have not fired yet. While the schedule is paused or retired, the
    # value moves to `stopped_from`. The default is for fixtures and data migrations.
    next_run_at = InstantField(
        _("next run at"), null=True, default=django_timezone.now, editable=False
    )
    stopped_from = InstantField(null=True, editable=False)
    error = models.TextField(_("error"), default="", editable=False)
    retry_at = InstantField(_("next try at"), null=True, editable=False)

    last_occurrence = InstantField(_("latest occurrence"), null=True, editable=False)
    # The job may have been pruned. Read it with select_related, which then gives None.
    last_job = loose_key(Job, _("latest job"), editable=False)

    objects: ClassVar = ScheduleManager()

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_schedule"
        verbose_name = _("schedule")
        verbose_name_plural = _("schedules")
        permissions = (
            ("pause_schedule", "Can pause schedule"),
            ("resume_schedule", "Can resume schedule"),
            ("run_schedule", "Can run schedule now"),
            ("backfill_schedule", "Can backfill schedule"),
        )
        indexes = (
            partial_index(
                "leasejobs_schedule_due",
                Q(next_run_at__isnull=False),
                Coalesce("retry_at", "next_run_at"),
            ),
            models.Index("next_run_at", name="leasejobs_schedule_next"),
            partial_index("leasejobs_schedule_broken", Q(retry_at__isnull=False), "retry_at"),
            partial_index("leasejobs_schedule_declared", Q(declared=True), "id"),
        )

    def __str__(self) -> str:
        return self.name

    def save(self, **kwargs: Any) -> None:
        using = kwargs.pop("using", None) or conf.alias()
        fields = kwargs.pop("update_fields", None)
        _editor.save(self, using, fields, partial(super().save, using=using, **kwargs))

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        """Normalise every field, and validate the timing and the handler's arguments."""
        problems, left_out = _editor.validate(self), set(exclude or ())
        super().clean_fields(left_out | problems.keys())
        if shown := {field: text for field, text in problems.items() if field not in left_out}:
            raise ValidationError(shown)

    def lateness(self, now: datetime, due: datetime | None = None) -> float:
        """Seconds since `due`, which defaults to the next unfired occurrence. Never negative."""
        return max((now - (due or self.next_run_at or now)).total_seconds(), 0.0)

    def is_overdue(self, now: datetime) -> bool:
        return self.lateness(now) > float(self.late_after)

    @property
    def paused(self) -> bool:
        return self.paused_at is not None

    @property
    def retired(self) -> bool:
        """Whether it was declared in code that no live worker runs any more."""
        return self.retired_at is not None

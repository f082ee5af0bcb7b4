"""Schedules: when each fires, what became of it, and those that are kept here and not in code."""

from collections.abc import Callable
from datetime import datetime, tzinfo
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.core.paginator import Paginator
from django.db import IntegrityError
from django.db.models import F, Q
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from django_leasejobs.core import registry
from django_leasejobs.cron import get_zone
from django_leasejobs.db import clock
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Schedule
from django_leasejobs.schedules import actions

from . import selection
from .forms import Filters
from .masking import Call
from .pagination import PAGE
from .read_only_admin import ADDED, DELETED, Confirmation, Console, operation
from .schedule_forms import BackfillForm, ScheduleForm

_MOST_OUTCOMES = 30


def _zone(name: str) -> tzinfo:
    try:
        return get_zone(name)
    except ValueError:
        return timezone.get_default_timezone()


def _local(instant: datetime, zone: str) -> str:
    return f"{instant.astimezone(_zone(zone)):%Y-%m-%d %H:%M:%S %Z}"


def _add_standing(schedules: list[Any]) -> None:
    """Give each its `standing`: a badge's colour and its word."""
    theirs = Schedule.objects.failing().filter(pk__in=[schedule.pk for schedule in schedules])
    failing, now = set(theirs.values_list("pk", flat=True)), clock()
    for schedule in schedules:
        schedule.standing = _standing(schedule, now, failing=schedule.pk in failing)


def _standing(schedule: Schedule, now: datetime, *, failing: bool) -> tuple[str, str]:
    if schedule.retired:
        return "cancelled", _("retired")
    if schedule.paused:
        return "paused", _("paused")
    if schedule.retry_at:
        return "dead", _("broken")
    if schedule.next_run_at and (now - schedule.next_run_at).total_seconds() > schedule.late_after:
        return "dead", _("overdue")
    return ("dead", _("failing")) if failing else ("done", _("active"))


def _deletable(schedule: Schedule) -> bool:
    return not schedule.declared or schedule.retired


class ScheduleAdmin(Console):
    actions_row = (
        "leasejobs_run_schedule",
        "leasejobs_pause_schedule",
        "leasejobs_resume_schedule",
    )
    actions_detail = (
        *actions_row,
        "leasejobs_backfill_schedule",
        "leasejobs_edit_schedule",
        "leasejobs_delete_schedule",
    )
    reveal_permission = "change_schedule"

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.may(request, "add_schedule")

    def list_page(self, request: HttpRequest) -> HttpResponse:
        form = Filters(request.GET)
        rows = Schedule.objects.defer("args", "kwargs", "declaration", "error").order_by("name")
        if typed := form.chosen().get("q"):
            rows = rows.filter(Q(name__icontains=typed) | Q(handler__icontains=typed))
        rows = rows.annotate(last_state=F("last_job__state"))
        page: Any = Paginator(rows, PAGE).get_page(request.GET.get("page"))
        _add_standing(list(page))
        for schedule in page:
            schedule.buttons = self.buttons(request, self.actions_row, schedule)
        add = (_("Add schedule"), self.reverse(f"{self.opts.app_label}_schedule_add"), False)
        return self.page(
            request,
            "schedules",
            _("Schedules"),
            form=form,
            live=True,
            schedules=page,
            buttons=[add] if self.has_add_permission(request) else [],
            next_url=page.has_next() and self.url(q=typed, page=page.number + 1),
            first_url=page.has_previous() and self.url(q=typed),
        )

    def detail_page(self, request: HttpRequest, row: Schedule) -> HttpResponse:
        _add_standing([row])
        call = Call(row.handler, row.args, row.kwargs, self.reveals(request))
        history = row.history.annotate(job_state=F("job__state")).order_by("-last_at", "-pk")
        return self.page(
            request,
            "schedule",
            row.name,
            row,
            live=True,
            schedule=row,
            known=registry.find_quietly(row.handler) is not None,
            call=call,
            error=call.scrub(row.error),
            upcoming=[(at, _local(at, row.timezone)) for at in actions.upcoming(row)],
            history=[
                (past, _local(past.first_at, row.timezone), _local(past.last_at, row.timezone))
                for past in history[:_MOST_OUTCOMES]
            ],
        )

    def _ask(
        self,
        request: HttpRequest,
        schedule: Schedule,
        verb: str,
        text: str,
        act: Callable[[dict[str, Any]], str | None],
        **rest: Any,
    ) -> HttpResponse:
        title = _("%(verb)s: %(name)s") % {"verb": verb, "name": schedule.name}
        rest = {"subject": schedule, "back": self.url(schedule.pk), **rest}
        return self.confirm(request, Confirmation(title, text, verb, act, **rest))

    @operation("pause", gettext_lazy("Pause"), "pause_schedule", when=lambda s: s.next_run_at)
    def leasejobs_pause_schedule(self, request: HttpRequest, pk: int) -> HttpResponse:
        row = self.row(pk)
        text = _("It fires no more until it is resumed, also across deploys.")
        done = _("Paused the schedule “%(name)s”.") % {"name": row.name}
        return self._ask(request, row, _("Pause"), text, _once(actions.pause, row, done))

    @operation("resume", gettext_lazy("Resume"), "resume_schedule", when=lambda s: s.paused)
    def leasejobs_resume_schedule(self, request: HttpRequest, pk: int) -> HttpResponse:
        row = self.row(pk)
        text = _("It fires again from now on. What it skipped while paused can be backfilled.")
        done = _("Resumed the schedule “%(name)s”.") % {"name": row.name}
        return self._ask(request, row, _("Resume"), text, _once(actions.resume, row, done))

    @operation("run", gettext_lazy("Run now"), "run_schedule")
    def leasejobs_run_schedule(self, request: HttpRequest, pk: int) -> HttpResponse:
        row = self.row(pk)
        text = _("One extra job is added now. The schedule's own times stay as they are.")
        done = _("Added a job for the schedule “%(name)s”.") % {"name": row.name}
        return self._ask(request, row, _("Run now"), text, _once(actions.run_now, row, done))

    @operation("backfill", gettext_lazy("Backfill"), "backfill_schedule")
    def leasejobs_backfill_schedule(self, request: HttpRequest, pk: int) -> HttpResponse:
        row = self.row(pk)

        def act(data: dict[str, Any]) -> str | None:
            count = actions.backfill(row, data["start"], data["end"])
            text = ngettext(
                "Added %(n)s job for occurrences from %(start)s to %(end)s.",
                "Added %(n)s jobs for occurrences from %(start)s to %(end)s.",
                count,
            )
            ends = {end: _local(data[end], row.timezone) for end in ("start", "end")}
            return text % {"n": f"{count:,}", **ends} if count else None

        zone = _zone(row.timezone)
        text = _("A job is added for each past occurrence in this range that never had one.")
        facts = [(_("Time zone"), str(zone))]
        rest = {"form": BackfillForm, "initial": {"zone": zone}, "facts": facts}
        return self._ask(request, row, _("Backfill"), text, act, **rest)

    @operation("edit", gettext_lazy("Edit"), "change_schedule", when=lambda s: not s.declared)
    def leasejobs_edit_schedule(self, request: HttpRequest, pk: int) -> HttpResponse:
        row = self.row(pk)
        if row.declared:
            raise PermissionDenied
        before = ScheduleForm.initial_for(row)

        def act(data: dict[str, Any]) -> str | None:
            after = ScheduleForm.initial_for(row)
            if not (names := [name for name in before if before[name] != after[name]]):
                return None
            _save(row)
            text = _("Changed the schedule “%(name)s”: %(fields)s.")
            return text % {"name": row.name, "fields": ", ".join(names)}

        title = _("Edit %(name)s") % {"name": row.name}
        rest: dict[str, Any] = {"form": ScheduleForm, "initial": before}
        asked = Confirmation(title, "", _("Save"), act, row, self.url(pk), **rest)
        return self.confirm(request, asked, **selection.suggestions())

    @operation("add", gettext_lazy("Add schedule"), "add_schedule")
    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        row = Schedule()

        def act(data: dict[str, Any]) -> str:
            _save(row)
            asked.then = self.url(row.pk)
            return _("Added the schedule “%(name)s”.") % {"name": row.name}

        rest: dict[str, Any] = {"form": ScheduleForm, "initial": ScheduleForm.initial_for(row)}
        asked = Confirmation(_("Add schedule"), "", _("Save"), act, row, self.url(), **rest)
        asked.flag = ADDED
        return self.confirm(request, asked, **selection.suggestions())

    @operation("remove", gettext_lazy("Delete"), "delete_schedule", when=_deletable, danger=True)
    def leasejobs_delete_schedule(self, request: HttpRequest, pk: int) -> HttpResponse:
        row = self.row(pk)
        if not _deletable(row):
            raise PermissionDenied
        text = _("The schedule and its record of occurrences go. Its jobs stay.")
        done = _("Deleted the schedule “%(name)s”.") % {"name": row.name}
        act = _once(lambda row: Schedule.objects.filter(pk=row.pk).delete()[0], row, done)
        rest = {"then": self.url(), "danger": True, "flag": DELETED}
        return self._ask(request, row, _("Delete"), text, act, **rest)


def _once(action: Callable[[Schedule], int], row: Schedule, done: str) -> Callable[..., str | None]:
    return lambda data: done if action(row) else None


def _save(schedule: Schedule) -> None:
    """The form has checked it, but someone else may have taken the name since."""
    try:
        schedule.save()
    except ValidationError as error:
        raise InvalidOption(" ".join(error.messages)) from None
    except IntegrityError:
        raise InvalidOption(_("A schedule with this name exists already.")) from None

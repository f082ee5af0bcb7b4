"""The pages and operations of schedules. Only those not declared in code can be edited."""

from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from django.core.exceptions import PermissionDenied, ValidationError
from django.core.paginator import Paginator
from django.db import IntegrityError
from django.db.models import F, Q
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from django_leasejobs.core import registry
from django_leasejobs.cron import get_zone, warning_about
from django_leasejobs.db import clock
from django_leasejobs.db.errors import table_with_taken_id
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Schedule
from django_leasejobs.schedules import actions

from . import place
from .backfill import confirm_backfill
from .calls import Call, captured_rows
from .filters import Filters, suggestions
from .history import ADDED, DELETED
from .operations import Act, Confirmation, operation
from .pagination import PAGE_SIZE
from .read_only_admin import Button, ReadOnlyAdmin
from .schedule_changes import unless_changed
from .schedule_forms import ScheduleForm

_MAX_OUTCOMES = 30


class Badge(NamedTuple):
    tone: str  # The state of a job whose colour the badge takes.
    label: str


def _zone(name: str) -> tzinfo:
    try:
        return get_zone(name)
    except ValueError:
        return timezone.get_default_timezone()


def _add_badges(schedules: list[Any]) -> None:
    """Set each schedule's `badge` and `cron_warning`."""
    rows = Schedule.objects.failing().filter(pk__in=[schedule.pk for schedule in schedules])
    failing, now = set(rows.values_list("pk", flat=True)), clock()
    for schedule in schedules:
        schedule.badge = _badge(schedule, now, failing=schedule.pk in failing)
        schedule.cron_warning = warning_about(schedule.cron)


def _badge(schedule: Schedule, now: datetime, *, failing: bool) -> Badge:
    if schedule.retired:
        return Badge("cancelled", _("retired"))
    if schedule.paused:
        return Badge("paused", _("paused"))
    if schedule.retry_at:
        return Badge("dead", _("broken"))
    if schedule.is_overdue(now):
        return Badge("dead", _("overdue"))
    return Badge("dead", _("failing")) if failing else Badge("done", _("active"))


def _deletable(schedule: Schedule) -> bool:
    return not schedule.declared or schedule.retired


class ScheduleAdmin(ReadOnlyAdmin):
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
        if query := form.chosen.get("q"):
            rows = rows.filter(Q(name__icontains=query) | Q(handler__icontains=query))
        rows = rows.annotate(last_state=F("last_job__state"))
        page: Any = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))
        _add_badges(list(page))
        for schedule in page:
            schedule.buttons = self.buttons(request, self.actions_row, schedule)
        back = place.of_this_page(request, self.url()).removesuffix("?")
        add_url = self.reverse(f"{self.opts.app_label}_schedule_add", back=back)
        add = Button(_("Add schedule"), add_url)
        return self.render(
            request,
            "schedules",
            _("Schedules"),
            form=form,
            live=True,
            schedules=page,
            buttons=[add] if self.has_add_permission(request) else [],
            next_url=page.has_next() and self.url(q=query, page=page.number + 1),
            first_url=page.has_previous() and self.url(q=query),
        )

    def detail_page(self, request: HttpRequest, row: Schedule) -> HttpResponse:
        _add_badges([row])
        call = Call(row.handler, row.args, row.kwargs, self.reveals(request))
        history = row.history.annotate(job_state=F("job__state")).order_by("-last_at", "-pk")
        return self.render(
            request,
            "schedule",
            row.name,
            row,
            live=True,
            schedule=row,
            known=registry.find_quietly(row.handler) is not None,
            call=call,
            captured=captured_rows(row.meta, self.reveals(request)),
            zone=_zone(row.timezone),
            upcoming=actions.upcoming(row),
            history=history[:_MAX_OUTCOMES],
        )

    @operation("pause", gettext_lazy("Pause"), "pause_schedule", when=lambda s: s.next_run_at)
    def leasejobs_pause_schedule(self, request: HttpRequest, row: Schedule) -> Confirmation:
        text = _("It fires no more until it is resumed, also across deploys.")
        done = _("Paused the schedule “%(name)s”.") % {"name": row.name}
        return _confirm(row, _("Pause"), text, lambda data: done if actions.pause(row) else None)

    @operation("resume", gettext_lazy("Resume"), "resume_schedule", when=lambda s: s.paused)
    def leasejobs_resume_schedule(self, request: HttpRequest, row: Schedule) -> Confirmation:
        text = _("It fires again from now on. What it skipped while paused can be backfilled.")
        done = _("Resumed the schedule “%(name)s”.") % {"name": row.name}
        return _confirm(row, _("Resume"), text, lambda data: done if actions.resume(row) else None)

    @operation("run", gettext_lazy("Run now"), "run_schedule")
    def leasejobs_run_schedule(self, request: HttpRequest, row: Schedule) -> Confirmation:
        text = _("One extra job is added now. The schedule's own times stay as they are.")
        done = _("Added a job for the schedule “%(name)s”.") % {"name": row.name}
        act = unless_changed(request, row, lambda data: done if actions.run_now(row) else None)
        return _confirm(row, _("Run now"), text, act, facts=[(_("Handler"), row.handler)])

    @operation("backfill", gettext_lazy("Backfill"), "backfill_schedule")
    def leasejobs_backfill_schedule(self, request: HttpRequest, row: Schedule) -> Confirmation:
        return confirm_backfill(request, row, _zone(row.timezone))

    @operation("edit", gettext_lazy("Edit"), "change_schedule", when=lambda s: not s.declared)
    def leasejobs_edit_schedule(self, request: HttpRequest, row: Schedule) -> Confirmation:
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
        page = _form_page(title, before, unless_changed(request, row, act, editing=True))
        page.if_nothing = _("Nothing was saved, because no field was changed.")
        return page

    @operation("add", gettext_lazy("Add schedule"), "add_schedule")
    def add_view(self, request: HttpRequest) -> Confirmation:
        row = Schedule()

        def act(data: dict[str, Any]) -> str:
            _save(row)
            page.success_url = self.url(row.pk, back=place.of_the_list(request))
            return _("Added the schedule “%(name)s”.") % {"name": row.name}

        page = _form_page(_("Add schedule"), ScheduleForm.initial_for(row), act)
        page.subject, page.log_flag = row, ADDED
        return page

    @operation("remove", gettext_lazy("Delete"), "delete_schedule", when=_deletable, danger=True)
    def leasejobs_delete_schedule(self, request: HttpRequest, row: Schedule) -> Confirmation:
        if not _deletable(row):
            raise PermissionDenied
        text = _("The schedule and its record of occurrences go. Its jobs stay.")
        done = _("Deleted the schedule “%(name)s”.") % {"name": row.name}
        rows = Schedule.objects.filter(pk=row.pk)
        act = unless_changed(request, row, lambda data: done if rows.delete()[0] else None)
        page = _confirm(row, _("Delete"), text, act)
        page.success_url, page.log_flag = self.list_url(request), DELETED
        return page


def _confirm(schedule: Schedule, verb: str, text: str, act: Act, **rest: Any) -> Confirmation:
    title = _("%(verb)s: %(name)s") % {"verb": verb, "name": schedule.name}
    return Confirmation(title, text, verb, act, **rest)


def _form_page(title: str, initial: dict[str, Any], act: Act) -> Confirmation:
    rest: dict[str, Any] = {"form": ScheduleForm, "initial": initial, "context": suggestions}
    return Confirmation(title, "", _("Save"), act, **rest)


def _save(schedule: Schedule) -> None:
    """Save a schedule that its form has validated. Someone may have taken its name since."""
    try:
        schedule.save()
    except ValidationError as error:
        raise InvalidOption(" ".join(error.messages)) from None
    except IntegrityError as error:
        if table_with_taken_id(error):
            raise InvalidOption(str(error)) from None
        raise InvalidOption(_("A schedule with this name exists already.")) from None

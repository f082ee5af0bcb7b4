"""The forms of schedules. They parse what users type, and the model decides what is valid."""

from datetime import datetime, time, tzinfo
from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from django_leasejobs.core.typed_calls import find_handler
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Schedule
from django_leasejobs.monitoring import queue_names
from django_leasejobs.values.typed_times import parse_instant

from .forms import ArgumentsForm, SecondsInput, as_json


def _text_field(label: Any, help_text: Any = "", *, required: bool = False, **attrs: str) -> Any:
    options = {"label": label, "help_text": help_text, "required": required}
    return forms.CharField(max_length=1000, widget=forms.TextInput(attrs), **options)


class ScheduleForm(ArgumentsForm):
    """`initial` comes from `initial_for`, and carries the schedule that the form fills in."""

    name = _text_field(_("Name"), required=True)
    handler = _text_field(_("Handler"), required=True, list="lj-handlers")
    cron = _text_field(
        _("Cron expression"), _("Such as 30 2 * * mon-fri. Give this or an interval.")
    )
    every = SecondsInput(
        label=_("Every"),
        help_text=_(
            "Such as 90s, 15m or 6h. An interval ignores the time zone: it counts from 1970 in "
            "UTC, so 1d means midnight UTC. For a time of day, give a cron expression."
        ),
    )
    timezone = _text_field(
        _("Time zone"),
        _("For the cron expression, such as Europe/Berlin. Empty means the project's."),
    )
    queue = _text_field(_("Queue"), _("Empty means the handler's."), list="lj-queues")
    priority = forms.IntegerField(
        required=False, label=_("Priority"), help_text=_("Empty means the handler's.")
    )
    catch_up = forms.ChoiceField(choices=Schedule.CatchUp.choices, label=_("Catch up"))
    overlap = forms.ChoiceField(choices=Schedule.Overlap.choices, label=_("Overlap"))
    late_after = SecondsInput(
        label=_("Late after"), help_text=_("The health check fails when it is this overdue.")
    )

    field_order = ["name", "handler", "cron", "every", "timezone"]

    @classmethod
    def initial_for(cls, schedule: Schedule) -> dict[str, Any]:
        values = {name: getattr(schedule, name) for name in cls.base_fields}
        values |= {name: as_json(values[name]) for name in ("args", "kwargs")}
        values |= {name: _duration_text(values[name]) for name in ("every", "late_after")}
        return values | {"schedule": schedule}

    def clean_handler(self) -> str:
        try:
            return find_handler(self.cleaned_data["handler"]).name
        except InvalidOption as error:
            raise ValidationError(str(error)) from None

    def clean_queue(self) -> str:
        typed = self.cleaned_data["queue"]
        return queue_names.meant(typed) if typed and "queue" in self.changed_data else typed

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        schedule = self.initial["schedule"]
        for name, value in self.cleaned_data.items():
            if name == "late_after" and value is None:
                value = Schedule().late_after  # noqa: PLW2901
            setattr(schedule, name, value)
        try:
            schedule.full_clean()
        except ValidationError as error:
            for name, problems in error.message_dict.items():
                for problem in problems:
                    self.add_error(name if name in self.fields else NON_FIELD_ERRORS, problem)
        return self.cleaned_data


def _duration_text(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds and seconds % size == 0:
            return f"{seconds // size:.0f}{unit}"
    return f"{seconds:f}".rstrip("0").removesuffix(".") + "s"


class BackfillForm(forms.Form):
    """A time without an offset is read in the time zone `initial["zone"]`."""

    start = _text_field(_("From"), _("Such as 2027-01-31 or 2027-01-31 02:30."), required=True)
    end = _text_field(
        _("To"), _("Inclusive. A date alone means the end of that day."), required=True
    )
    # The range and the count that the page has shown. Until they fit, the form only counts.
    counted = forms.CharField(required=False, widget=forms.HiddenInput)

    def clean_start(self) -> datetime:
        return _parse_instant(self.cleaned_data["start"], time.min, self.initial["zone"])

    def clean_end(self) -> datetime:
        return _parse_instant(self.cleaned_data["end"], time.max, self.initial["zone"])


def _parse_instant(text: str, of_day: time, zone: tzinfo) -> datetime:
    if (found := parse_instant(text, [zone, timezone.get_current_timezone()], of_day)) is None:
        raise ValidationError(
            _(
                "Write a date such as 2027-01-31, or 2027-01-31 02:30. A zone after the time must "
                "be the schedule's, UTC, or an offset such as +01:00."
            )
        )
    return found

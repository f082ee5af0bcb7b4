"""The confirmation of "Backfill". The first press counts the jobs, and the second adds them."""

from datetime import tzinfo
from typing import Any

from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from django_leasejobs.db import clock
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Schedule
from django_leasejobs.schedules import actions
from django_leasejobs.values.durations import format_instant

from .confirmation_token import FIELD
from .operations import AskAgain, Confirmation
from .schedule_changes import unless_changed
from .schedule_forms import BackfillForm


def confirm_backfill(request: HttpRequest, schedule: Schedule, zone: tzinfo) -> Confirmation:
    def act(data: dict[str, Any]) -> str:
        plan = actions.plan_backfill(schedule, data["start"], data["end"])
        with timezone.override(zone):
            values = {end: format_instant(data[end]) for end in ("start", "end")}
            if not plan.jobs:
                future = data["start"] > clock()
                raise InvalidOption(_why_none(plan.occurrences, future=future) % values)
            counted = f"{plan.jobs} {values['start']} {values['end']}"
            # A script posts with no confirmation, and is not asked.
            if FIELD in request.POST and data["counted"] != counted:
                verb = ngettext("Add %(n)s job", "Add %(n)s jobs", plan.jobs)
                verb %= {"n": f"{plan.jobs:,}"}
                raise AskAgain(_preview(plan), verb, {"counted": counted})
        count = actions.backfill(schedule, data["start"], data["end"])
        text = ngettext(
            "Added %(n)s job for occurrences from %(start)s to %(end)s.",
            "Added %(n)s jobs for occurrences from %(start)s to %(end)s.",
            count,
        )
        return text % {"n": f"{count:,}", **values}

    return Confirmation(
        _("Backfill: %(name)s") % {"name": schedule.name},
        _("A job is added for each past occurrence in this range that never had one."),
        _("Count the jobs"),
        unless_changed(request, schedule, act),
        form=BackfillForm,
        initial={"zone": zone},
        facts=[(_("Time zone"), zone)],
    )


def _why_none(occurrences: int, *, future: bool) -> str:
    if occurrences:
        return _("Nothing to add: every occurrence from %(start)s to %(end)s has had a job.")
    if future:
        return _("Nothing to add: %(start)s is in the future, and a backfill covers only the past.")
    return _("Nothing to add: the schedule has had no occurrence from %(start)s to %(end)s.")


def _preview(plan: actions.BackfillPlan) -> str:
    text = ngettext(
        "Nothing is added yet. This range adds %(n)s job, for %(first)s.",
        "Nothing is added yet. This range adds %(n)s jobs, from %(first)s to %(last)s.",
        plan.jobs,
    )
    first, last = format_instant(plan.spans[0].first), format_instant(plan.spans[-1].last)
    text %= {"n": f"{plan.jobs:,}", "first": first, "last": last}
    if others := plan.occurrences - plan.jobs:
        note = ngettext(
            "%(n)s other occurrence has had a job.",
            "%(n)s other occurrences have had a job.",
            others,
        )
        text += " " + note % {"n": f"{others:,}"}
    return text

"""Why a filtered list is empty: a name that nothing has, or else what the filters leave out."""

from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from django_leasejobs import conf
from django_leasejobs.core import registry
from django_leasejobs.models import Job, Schedule
from django_leasejobs.monitoring import queue_names
from django_leasejobs.monitoring.health_checks import MAX_LETTERS
from django_leasejobs.store import reports
from django_leasejobs.values.durations import exactly
from django_leasejobs.values.states import UNFINISHED
from django_leasejobs.values.text import suggestion
from django_leasejobs.values.typed_names import names_ending_in, queue_meant

from .filters import known_queues, suggestions
from .search_terms import readings

_RECENT_JOBS = 2000


def about_jobs(chosen: dict[str, Any]) -> list[str]:
    if unknown := list(unknown_names(chosen)):
        return unknown
    if (keep := conf.config().keep) is None or chosen.get("state") in UNFINISHED:
        return []
    return [_("Jobs that ended over %(time)s ago may have been pruned.") % {"time": exactly(keep)}]


def about_letters(chosen: dict[str, Any]) -> list[str]:
    notes = list(unknown_names(chosen))
    if count := sum(reports.open_letters(MAX_LETTERS).values()):
        text = ngettext(
            "In all, %(n)s dead letter is open.", "In all, %(n)s dead letters are open.", count
        )
        notes.append(text % {"n": f"{count:,}{'+' * (count >= MAX_LETTERS)}"})
    return notes


def unknown_names(chosen: dict[str, Any]) -> Iterator[str]:
    """A sentence for each name in the filters that is probably mistyped."""
    if "queue" in chosen:
        yield from queue_names.warnings([chosen["queue"]], known_queues())
    if name := chosen.get("name"):
        known = [*suggestions()["handler_names"], *registry.names()]
        if not names_ending_in(name, known):
            short = [full.rpartition(".")[2] for full in known]
            text = _("No known handler is named “%(name)s”.") % {"name": name}
            yield text + suggestion(name, known if "." in name else short)
    if (name := chosen.get("schedule")) and not Schedule.objects.filter(name=name).exists():
        yield _("No schedule is named “%(name)s”.") % {"name": name}
    if (scope := chosen.get("scope")) and scope not in (scopes := _recent_scopes()):
        yield _("No recent job has the scope “%(name)s”.") % {"name": scope}
        # This is only advice, since a scope in another case may be another tenant.
        if (alike := queue_meant(scope, scopes)) != scope:
            yield _("Did you mean “%(name)s”?") % {"name": alike}
    if "q" in chosen:
        yield from _unknown_parameters(chosen["q"])
        yield from _meant_as_a_filter(chosen["q"])


def _recent_scopes() -> set[str]:
    newest = Job.objects.order_by("-pk").values_list("scope", flat=True)[:_RECENT_JOBS]
    return {scope for scope in newest if scope}


def _meant_as_a_filter(text: str) -> Iterator[str]:
    for label, known in ((_("Queue"), known_queues()), (_("Scope"), _recent_scopes())):
        if (name := queue_meant(text, known)) in known:
            advice = _("To filter by “%(name)s”, type it into the field “%(field)s”.")
            yield advice % {"name": name, "field": label}


def _unknown_parameters(text: str) -> Iterator[str]:
    typed = {term.name for reading in readings(text) for term in reading.terms if term.name}
    known = {name.lower() for handler in registry.handlers() for name in handler.parameters.named}
    for name in sorted(typed - known):
        # A handler that takes **kwargs may have any argument, so only a near miss is pointed out.
        if advice := suggestion(name, known):
            yield _("No handler declares the parameter “%(name)s”.") % {"name": name} + advice

"""What the lists of jobs and of dead letters share: filters, paging and selections."""

from typing import Any, NamedTuple

from django.db.models import Max, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from django_leasejobs.core import registry
from django_leasejobs.db import clock
from django_leasejobs.models import Total

from .forms import Filters
from .pagination import Page, capped_count
from .read_only_admin import Console, GoBack

POSITION = ("before", "skip", "further")
MOST_TICKED = 500


class Selection(NamedTuple):
    """The rows that a list's button is about."""

    rows: QuerySet[Any]
    # For the confirmation and the log.
    words: str
    filters: dict[str, Any]

    def facts(self) -> list[tuple[str, object]]:
        count = capped_count(self.rows) or _("too many to count quickly")
        return [(_("Selection"), self.words), (_("How many"), count)]

    def snapshot(self) -> dict[str, object]:
        """The hidden values of a SelectionForm."""
        newest = self.rows.model.objects.aggregate(id=Max("pk"))["id"]
        return {"newest": newest or 0, "seen_at": clock().timestamp()}

    def as_confirmed(self, data: dict[str, Any]) -> QuerySet[Any]:
        newest = data.get("newest")
        return self.rows if newest is None else self.rows.filter(pk__lte=newest)


def selection(
    request: HttpRequest, rows: QuerySet[Any], form: Filters, columns: dict[str, str]
) -> Selection:
    """The ticked rows, or with `all` those that match. `columns` maps filters to columns."""
    chosen = form.chosen()
    filters = {key: chosen[key] for key in columns if key in chosen}
    if "all" in request.GET:
        # Dropping a filter that is not understood would widen the action.
        if form.errors or set(request.GET) - {"all", *columns}:
            raise GoBack(_("That selection is not understood, so nothing was changed."))
        words = ", ".join(f"{form[key].label}: {value}" for key, value in filters.items())
        matching = rows.filter(**{columns[key]: value for key, value in filters.items()})
        return Selection(matching, words or _("all"), filters)
    ticked = request.GET.getlist("id")
    if not ticked:
        raise GoBack(_("Tick at least one row first."))
    if len(ticked) > MOST_TICKED or not all(pk.isdecimal() and len(pk) < 19 for pk in ticked):
        raise GoBack(_("That selection is not understood, so nothing was changed."))
    ids = [int(pk) for pk in ticked]
    return Selection(rows.filter(pk__in=ids), ", ".join(f"#{pk}" for pk in ids), filters)


def without_position(chosen: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in chosen.items() if key not in POSITION}


def paging(console: Console, page: Page, chosen: dict[str, Any]) -> dict[str, object]:
    filters = without_position(chosen)
    return {
        "page": page,
        "next_url": page.next and console.url(**filters, **page.next),
        "first_url": console.url(**filters) if filters != chosen else None,
    }


def suggestions() -> dict[str, list[str]]:
    """Names to offer in the filters. Any other can be typed."""
    ran = Total.objects.filter(span="ever", measure="run_count").values_list("queue", "name")
    pairs = {*ran[:1000], *((h.options.queue, h.name) for h in registry.handlers())}
    return {
        "queue_names": sorted({queue for queue, name in pairs}),
        "handler_names": sorted({name for queue, name in pairs}),
    }

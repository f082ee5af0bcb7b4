"""The rows that a list's button acts on: the ticked rows, or all that match the filters."""

from typing import Any, NamedTuple

from django.db.models import Max, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from django_leasejobs.db import clock

from .filters import Filters
from .pagination import capped_count
from .read_only_admin import GoBack

MAX_TICKED = 500


class Selection(NamedTuple):
    rows: QuerySet[Any]
    description: str  # For the confirmation page and the log.

    def facts(self) -> list[tuple[str, object]]:
        count = capped_count(self.rows) or _("too many to count quickly")
        return [(_("Selection"), self.description), (_("How many"), count)]

    def hidden_values(self) -> dict[str, object]:
        newest = self.rows.model.objects.aggregate(id=Max("pk"))["id"]
        return {"newest": newest or 0, "seen_at": clock().timestamp()}

    def confirmed_rows(self, data: dict[str, Any]) -> QuerySet[Any]:
        """Leave out the rows that were added after the SelectionForm was shown."""
        newest = data.get("newest")
        return self.rows if newest is None else self.rows.filter(pk__lte=newest)


def read_selection(request: HttpRequest, rows: QuerySet[Any], form: Filters) -> Selection:
    unclear = GoBack(_("That selection is not understood, so nothing was changed."))
    if "all" in request.GET:
        # Ignoring a bad filter would make the action change more rows than the user chose.
        if form.errors or set(request.GET) - {"all", *form.columns}:
            raise unclear
        labels = (f"{form[key].label}: {value}" for key, value in form.column_filters().items())
        return Selection(form.apply(rows), ", ".join(labels) or _("all"))
    if not (ticked := request.GET.getlist("id")):
        raise GoBack(_("Tick at least one row first."))
    if len(ticked) > MAX_TICKED or not all(pk.isdecimal() and len(pk) < 19 for pk in ticked):
        raise unclear
    ids = [int(pk) for pk in ticked]
    return Selection(rows.filter(pk__in=ids), ", ".join(f"#{pk}" for pk in ids))

"""One page of a table of any size: from an index where one serves, or else a window at a time."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from django_leasejobs.db.time_limits import TooSlow, within

from .search import Search

PAGE = 50
MOST_INDEXED = 10_000
WINDOW = 20_000
# How long to go on opening windows: at first, and when asked to search further.
QUICK, PATIENT = 0.1, 5.0
STATEMENT = 2.0


class Shortcut(NamedTuple):
    """Ordered queries that indexes answer, and that together hold every row that is wanted."""

    queries: Sequence[QuerySet[Any]]
    # Their order in words. Without one, they are used only if they can be read to the end.
    order: str = ""
    # Whether they hold nothing but the rows that are wanted.
    precise: bool = True


@dataclass
class Page:
    ids: list[int]
    # The query parameters of the next page.
    next: dict[str, int] | None = None
    # Whether rows are left that were not looked at, though this page had room.
    unfinished: bool = False
    total: str = ""
    notes: list[str] = field(default_factory=list)

    def load(self, rows: QuerySet[Any]) -> list[Any]:
        found = rows.in_bulk(self.ids)
        return [found[pk] for pk in self.ids if pk in found]


def find(
    rows: QuerySet[Any],
    search: Search | None,
    shortcut: Shortcut | None,
    position: dict[str, Any],
    span: range = range(2**63 - 1),
) -> Page:
    """`position` may have "skip", "before" and "further". All ids are in `span`."""
    skip, before = min(position.get("skip") or 0, MOST_INDEXED), position.get("before")
    exact = search.exact(rows) if search else []
    if search and search.only_id:
        return Page(exact, total=str(len(exact)))
    page = None
    if shortcut and not (before or position.get("further")):
        with suppress(TooSlow), within(STATEMENT):
            page = _from_index(rows, search, shortcut, skip)
    if page is None:
        patience = PATIENT if position.get("further") else QUICK
        page = _by_window(rows, search, range(span.start, before or span.stop), patience)
    rest = [pk for pk in page.ids if pk not in exact]
    page.ids = rest if skip or before else [*dict.fromkeys(exact), *rest]
    if not (skip or before or page.next):
        page.total = f"{len(page.ids):,}"
    elif exact:
        page.total = ""
    return page


def _from_index(
    rows: QuerySet[Any], search: Search | None, shortcut: Shortcut, skip: int
) -> Page | None:
    ids: list[int] = []
    for query in shortcut.queries:
        ids += query[: MOST_INDEXED + 1 - len(ids)]
    capped = len(ids) > MOST_INDEXED
    if capped and (search or not shortcut.precise or not shortcut.order):
        return None
    ids = list(dict.fromkeys(ids[:MOST_INDEXED]))
    if search or not shortcut.precise:
        kept = set(_matching(rows.filter(pk__in=ids), search, skip + PAGE + 1 if search else None))
        ids = [pk for pk in ids if pk in kept]
    if search or not shortcut.order:
        ids.sort(reverse=True)
    page = Page(ids[skip : skip + PAGE])
    if not search:
        page.total = f"{len(ids):,}{'+' * capped}"
        page.notes += filter(None, [shortcut.order])
    if len(ids) > skip + PAGE:
        page.next = {"skip": skip + PAGE}
    elif capped:
        page.next, page.unfinished = {"further": 1}, True
        text = _("This order ends after %(most)s. A further search starts from the newest.")
        page.notes.append(text % {"most": f"{MOST_INDEXED:,}"})
    return page


def _matching(rows: QuerySet[Any], search: Search | None, most: int | None) -> list[int]:
    if search and most:
        return search.among(rows, most)
    return list(rows.order_by("-pk").values_list("pk", flat=True)[:most])


def _by_window(rows: QuerySet[Any], search: Search | None, span: range, patience: float) -> Page:
    table = rows.model.objects.order_by("-pk").values_list("pk", flat=True)
    deadline, size, seen = time.monotonic() + patience, WINDOW, 0
    ids: list[int] = []
    before = span.stop
    while True:
        older = table.filter(pk__lt=before, pk__gte=span.start)
        floor = next(iter(older[size - 1 : size]), None)
        try:
            with within(STATEMENT):
                window = rows.filter(pk__lt=before, pk__gte=floor or span.start)
                ids += _matching(window, search, PAGE + 1 - len(ids))
        except TooSlow:
            if size == 1:
                raise
            size = max(size // 20, 1)  # The rows are large, or the database is busy.
            continue
        if len(ids) > PAGE:
            return Page(ids[:PAGE], {"before": ids[PAGE - 1]})
        if floor is None:
            return Page(ids)
        before, seen = floor, seen + size
        if time.monotonic() > deadline:
            text = _("No index serves this, so %(count)s rows were searched. Older ones were not.")
            notes = [text % {"count": f"{seen:,}"}]
            return Page(ids, {"before": floor, "further": 1}, unfinished=True, notes=notes)


def capped_count(rows: QuerySet[Any], most: int = 1_000_000) -> str | None:
    """The number of rows for people to read, or None if counting takes too long."""
    with suppress(TooSlow), within(0.3):
        count = rows.order_by()[: most + 1].count()
        return f"{most:,}+" if count > most else f"{count:,}"
    return None

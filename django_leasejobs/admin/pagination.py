"""Find one page of a list without reading the whole table.

If an index serves the filters, the page comes from that index. If not, the table is scanned from
the newest row, one window of ids at a time, until the page is full or the time is up.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from django_leasejobs.db.time_limits import TooSlow, within

from .filters import Filters
from .search import Search

PAGE_SIZE = 50
MAX_INDEXED = 10_000
WINDOW_SIZE = 20_000
ALL_IDS = range(2**63 - 1)
# How many seconds a scan may take: at first, and after "Search further".
SHORT_SCAN, LONG_SCAN = 0.1, 5.0
QUERY_TIMEOUT = 2.0


class IndexedQueries(NamedTuple):
    """Ordered queries for ids, each served by an index. Together they find every wanted row."""

    queries: Sequence[QuerySet[Any]]
    # A sentence that explains their order. Without one, they must find at most MAX_INDEXED rows.
    order: str = ""
    # False if they also find rows that the filters reject.
    precise: bool = True


@dataclass
class Page:
    ids: list[int]
    # The query parameters of the next page.
    next: dict[str, int] | None = None
    # True if the search stopped before it had looked at every row.
    unfinished: bool = False
    total: str = ""
    notes: list[str] = field(default_factory=list)

    def load(self, rows: QuerySet[Any]) -> list[Any]:
        found = rows.in_bulk(self.ids)
        return [found[pk] for pk in self.ids if pk in found]

    def context(self, url: Callable[..., str], form: Filters) -> dict[str, object]:
        """The values that the template `parts/paging.html` needs."""
        filters = form.without_position()
        first_url = url(**filters) if filters != form.chosen else None
        next_url = self.next and url(**filters, **self.next)
        return {"page": self, "first_url": first_url, "next_url": next_url}


def find_page(
    rows: QuerySet[Any],
    search: Search | None,
    index: IndexedQueries | None,
    position: dict[str, Any],
    id_range: range = ALL_IDS,
) -> Page:
    """`position` may have the keys "skip", "before" and "further". Only `id_range` is scanned."""
    skip, before = min(position.get("skip") or 0, MAX_INDEXED), position.get("before")
    exact = search.indexed_ids(rows) if search else []
    if search and search.only_id:
        return Page(exact, total=str(len(exact)))
    page = None
    if index and not (before or position.get("further")):
        with suppress(TooSlow), within(QUERY_TIMEOUT):
            page = _from_index(rows, search, index, skip)
    if page is None:
        seconds = LONG_SCAN if position.get("further") else SHORT_SCAN
        page = _scan(rows, search, range(id_range.start, before or id_range.stop), seconds)
    rest = [pk for pk in page.ids if pk not in exact]
    page.ids = rest if skip or before else [*dict.fromkeys(exact), *rest]
    if not (skip or before or page.next):
        page.total = f"{len(page.ids):,}"
    elif exact:
        page.total = ""
    return page


def _from_index(
    rows: QuerySet[Any], search: Search | None, index: IndexedQueries, skip: int
) -> Page | None:
    ids: list[int] = []
    for query in index.queries:
        ids += query[: MAX_INDEXED + 1 - len(ids)]
    capped = len(ids) > MAX_INDEXED
    if capped and (search or not index.precise or not index.order):
        return None
    ids = list(dict.fromkeys(ids[:MAX_INDEXED]))
    if search or not index.precise:
        kept = set(
            _matching(rows.filter(pk__in=ids), search, skip + PAGE_SIZE + 1 if search else None)
        )
        ids = [pk for pk in ids if pk in kept]
    if search or not index.order:
        ids.sort(reverse=True)
    page = Page(ids[skip : skip + PAGE_SIZE])
    if not search:
        page.total = f"{len(ids):,}{'+' * capped}"
        page.notes += filter(None, [index.order])
    if len(ids) > skip + PAGE_SIZE:
        page.next = {"skip": skip + PAGE_SIZE}
    elif capped:
        page.next, page.unfinished = {"further": 1}, True
        text = _("This order ends after %(most)s. A further search starts from the newest.")
        page.notes.append(text % {"most": f"{MAX_INDEXED:,}"})
    return page


def _matching(rows: QuerySet[Any], search: Search | None, limit: int | None) -> list[int]:
    if search and limit:
        return search.newest_ids(rows, limit)
    return list(rows.order_by("-pk").values_list("pk", flat=True)[:limit])


def _scan(rows: QuerySet[Any], search: Search | None, id_range: range, seconds: float) -> Page:
    table = rows.model.objects.order_by("-pk").values_list("pk", flat=True)
    deadline, size, seen = time.monotonic() + seconds, WINDOW_SIZE, 0
    ids: list[int] = []
    before = id_range.stop
    while True:
        older = table.filter(pk__lt=before, pk__gte=id_range.start)
        lowest_id = next(iter(older[size - 1 : size]), None)
        try:
            with within(QUERY_TIMEOUT):
                window = rows.filter(pk__lt=before, pk__gte=lowest_id or id_range.start)
                ids += _matching(window, search, PAGE_SIZE + 1 - len(ids))
        except TooSlow:
            if size == 1:
                raise
            size = max(size // 20, 1)  # The rows are large, or the database is busy.
            continue
        if len(ids) > PAGE_SIZE:
            return Page(ids[:PAGE_SIZE], {"before": ids[PAGE_SIZE - 1]})
        if lowest_id is None:
            return Page(ids)
        before, seen = lowest_id, seen + size
        if time.monotonic() > deadline:
            text = _("No index serves this, so %(count)s rows were searched. Older ones were not.")
            notes = [text % {"count": f"{seen:,}"}]
            return Page(ids, {"before": lowest_id, "further": 1}, unfinished=True, notes=notes)

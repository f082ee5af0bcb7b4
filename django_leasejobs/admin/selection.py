"""The rows that a list's button acts on: the ticked rows, or all that match the filters.

Their ids are read once, for the confirmation, and travel in its token. Filters that ran a second
time would also find rows that have come to match since.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, islice, pairwise
from typing import Any

from django.conf import settings
from django.core import signing
from django.db.models import F, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from django_leasejobs.core.selection import Listed
from django_leasejobs.db.time_limits import TooSlow, within
from django_leasejobs.models import Job

from . import place
from .confirmation_token import FIELD, Token
from .filters import Filters
from .read_only_admin import GoBack

MAX_TICKED = 500
MAX_ROWS = 1_000_000
# Many web servers refuse a request of over a megabyte.
MAX_BYTES = 900_000
READ_TIMEOUT = 20.0
_BATCH = 1000


@dataclass(frozen=True)
class Selection(Listed):
    """The rows that a confirmation counted, oldest first."""

    # Each id's distance from the one before. These small numbers compress well.
    gaps: Sequence[int]
    description: str  # For the confirmation page and the log. `which` adds the ticked rows.
    # Whether more rows matched than one confirmation can hold.
    more: bool = False
    # Values that a job's columns must still have, since the confirmation named them.
    still: dict[str, Any] = field(default_factory=dict)
    # For ticked rows: the job id of each, and the job ids of those that the action does not fit.
    job_ids: Sequence[int] = ()
    left_out: Sequence[int] = ()
    # The rows that the action has changed so far.
    changed: list[int] = field(default_factory=list)

    def note_changed(self, ids: list[int]) -> None:
        self.changed.extend(ids)

    def __len__(self) -> int:
        return len(self.gaps)

    def first(self, limit: int | None) -> "Selection":
        if limit is None or limit > len(self):
            return self
        return replace(self, gaps=self.gaps[:limit], more=False)

    def batches(self) -> Iterator[list[int]]:
        ids, wanted = accumulate(self.gaps), list(self.still.values())
        while batch := list(islice(ids, _BATCH)):
            if self.still:
                # Compared here, so that only the primary key can answer the query.
                rows = Job.objects.filter(pk__in=batch).values_list("pk", *self.still)
                batch = sorted(pk for pk, *values in rows if values == wanted)
            yield batch

    def which(self) -> str:
        """Words for the rows. Once the action has changed ticked rows, they name only those."""
        changed, ticked = set(self.changed), zip(accumulate(self.gaps), self.job_ids, strict=False)
        named = _listed(job_id for pk, job_id in ticked if pk in changed or not changed)
        return ", ".join(filter(None, (self.description, named)))

    def facts(self) -> list[tuple[str, object]]:
        count = f"{len(self):,}"
        if self.more:
            text = _("The oldest %(n)s. More match, so repeat this afterwards for the rest.")
            count = text % {"n": count}
        facts: list[tuple[str, object]] = [(_("Selection"), self.which()), (_("How many"), count)]
        if self.left_out:
            text = _("%(ids)s. This action does not apply to them.")
            facts.append((_("Left out"), text % {"ids": _listed(self.left_out)}))
        return facts

    def report(self, text: str, count: int, **values: object) -> str | None:
        """The message for an action that changed `count` rows. `text` may use `n` and `which`."""
        if not count:
            return None
        sentences = [text % {"n": f"{count:,}", "which": self.which(), **values}]
        if left := len(self) - count:
            note = ngettext(
                "%(n)s other no longer applied, and was left alone.",
                "%(n)s others no longer applied, and were left alone.",
                left,
            )
            sentences.append(note % {"n": f"{left:,}"})
        if self.more:
            sentences.append(_("More matched than one action takes. Repeat it for the rest."))
        return " ".join(sentences)


def read_selection(
    request: HttpRequest, rows: QuerySet[Any], form: Filters, job_id: str = "pk"
) -> Selection:
    """The chosen ones among `rows`. People know a row by the id in its column `job_id`."""

    def read() -> dict[str, Any]:
        if "all" in request.GET:
            return vars(_matching(request, rows, form))
        return vars(_ticked(request, rows, job_id))

    return Selection(**Token.of(request).remember(read))


def _listed(job_ids: Iterable[int]) -> str:
    return ", ".join(f"#{pk}" for pk in sorted(job_ids))


def _invalid_selection() -> GoBack:
    return GoBack(
        _("That selection is not understood, so nothing was changed. Choose the rows again.")
    )


def _matching(request: HttpRequest, rows: QuerySet[Any], form: Filters) -> Selection:
    # Ignoring a bad filter would make the action change more rows than the user chose.
    if form.errors or set(request.GET) - {"all", FIELD, place.PARAMETER, *form.columns}:
        raise _invalid_selection()
    filters = form.column_filters()
    found = _read_gaps(form.apply(rows))
    gaps = _fit_in_a_request(found[:MAX_ROWS])
    return Selection(
        gaps,
        form.in_words() or _("all"),
        more=len(found) > len(gaps),
        still={form.columns[key]: filters[key] for key in form.changing if key in filters},
    )


def ticked_ids(request: HttpRequest) -> list[int]:
    if not (ticked := request.GET.getlist("id")):
        raise GoBack(_("Tick at least one row first."))
    if len(ticked) > MAX_TICKED or not all(pk.isdecimal() and len(pk) < 19 for pk in ticked):
        raise _invalid_selection()
    return [int(pk) for pk in ticked]


def _ticked(request: HttpRequest, rows: QuerySet[Any], job_id: str) -> Selection:
    ids = ticked_ids(request)
    # Django 5.2.0 drops a name that `values_list` is given twice, but not an expression.
    jobs = dict(rows.filter(pk__in=ids).order_by("pk").values_list("pk", F(job_id)))
    others = rows.model.objects.filter(pk__in=set(ids) - set(jobs)).values_list(job_id, flat=True)
    description = "" if jobs else _("none of the ticked rows")
    return Selection(_gaps(jobs), description, job_ids=[*jobs.values()], left_out=[*others])


def _gaps(ids: Iterable[int]) -> list[int]:
    return [after - before for before, after in pairwise(chain([0], ids))]


def _read_gaps(rows: QuerySet[Any]) -> list[int]:
    # Sorting by an expression lets a filter's index answer, and not a walk along the primary key.
    ids = rows.order_by(F("pk") + 0).values_list("pk", flat=True)[: MAX_ROWS + 1]
    try:
        with within(READ_TIMEOUT):
            return _gaps(ids.iterator(10 * _BATCH))
    except TooSlow:
        raise GoBack(_("Finding those rows takes too long. Narrow the filters.")) from None


def _fit_in_a_request(gaps: list[int]) -> list[int]:
    room = min(MAX_BYTES, 0.8 * (settings.DATA_UPLOAD_MAX_MEMORY_SIZE or math.inf))
    while gaps and (size := len(signing.dumps(gaps, compress=True))) > room:
        gaps = gaps[: int(len(gaps) * 0.95 * room / size)]
    return gaps

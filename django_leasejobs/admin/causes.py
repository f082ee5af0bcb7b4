"""Open dead letters, grouped by what caused them."""

from typing import Any

from django.db.models import Count, Max, Min, QuerySet

from django_leasejobs.db.time_limits import within
from django_leasejobs.models import DeadLetter

from .list_rows import add_summaries, letters_for_lists
from .pagination import QUERY_TIMEOUT

PAGE_SIZE = 25
_MAX_CAUSES = 10_000


def count_by_cause(queue: str | None) -> list[dict[str, Any]]:
    """Count open dead letters by cause, largest group first, from one index. Raises TooSlow."""
    groups = _open(queue).values("cause")
    counted = groups.annotate(count=Count("*"), first=Min("died_at"), last=Max("died_at"))
    with within(QUERY_TIMEOUT):
        return [dict(row) for row in counted.order_by("-count", "cause")[:_MAX_CAUSES]]


def add_samples(groups: list[dict[str, Any]], queue: str | None, reveal: bool) -> None:
    """Set each group's "sample" to its latest dead letter, unless that was closed just now."""
    ids: list[int] = []
    for group in groups:
        latest = _open(queue).filter(cause=group["cause"], died_at=group["last"])
        ids += latest.values_list("pk", flat=True)[:1]
    samples = {row.cause: row for row in letters_for_lists(DeadLetter.objects.filter(pk__in=ids))}
    add_summaries(list(samples.values()), reveal)
    for group in groups:
        if sample := samples.get(group["cause"]):
            group["sample"] = sample


def _open(queue: str | None) -> QuerySet[DeadLetter]:
    letters = DeadLetter.objects.open()
    return letters.filter(queue=queue) if queue else letters

"""Open dead letters, grouped by what caused them."""

from typing import Any

from django.db.models import Count, Max, Min, QuerySet

from django_leasejobs.db.time_limits import within
from django_leasejobs.models import DeadLetter

from .masking import MASK, Call, with_small_arguments
from .pagination import STATEMENT

PAGE = 25
_MOST_CAUSES = 10_000
_LONGEST_ERROR = 300


def for_lists(letters: QuerySet[DeadLetter]) -> QuerySet[Any]:
    return with_small_arguments(letters.defer("old_args", "old_kwargs"), "job__")


def describe(letter: Any, reveal: bool) -> Any:
    """Give a letter from `for_lists` its `call` and a `summary` of its error."""
    letter.call = Call(letter.name, letter.small_args, letter.small_kwargs, reveal)
    # A replayed job's arguments may have changed since, so its error cannot be scrubbed.
    error = (
        MASK if letter.resolution == "replayed" and not reveal else letter.call.scrub(letter.error)
    )
    error = letter.exception if error == MASK else error
    letter.summary = error if len(error) <= _LONGEST_ERROR else error[:_LONGEST_ERROR] + "…"
    return letter


def causes(queue: str | None) -> list[dict[str, Any]]:
    """The largest first, from the index of open letters alone. Raises TooSlow."""
    groups = _open(queue).values("cause")
    counted = groups.annotate(count=Count("*"), first=Min("died_at"), last=Max("died_at"))
    with within(STATEMENT):
        return [dict(row) for row in counted.order_by("-count", "cause")[:_MOST_CAUSES]]


def add_samples(groups: list[dict[str, Any]], queue: str | None, reveal: bool) -> None:
    """Give each its latest letter as `sample`, unless that was closed just now."""
    ids: list[int] = []
    for group in groups:
        latest = _open(queue).filter(cause=group["cause"], died_at=group["last"])
        ids += latest.values_list("pk", flat=True)[:1]
    samples = {row.cause: row for row in for_lists(DeadLetter.objects.filter(pk__in=ids))}
    for group in groups:
        if sample := samples.get(group["cause"]):
            group["sample"] = describe(sample, reveal)


def _open(queue: str | None) -> QuerySet[DeadLetter]:
    letters = DeadLetter.objects.open()
    return letters.filter(queue=queue) if queue else letters

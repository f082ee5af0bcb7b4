"""Open dead letters, grouped by what caused them."""

from typing import Any

from django.db.models import Count, Max, Min, QuerySet

from django_leasejobs.db.time_limits import within
from django_leasejobs.models import DeadLetter

from .masking import add_calls, with_small_payloads
from .pagination import QUERY_TIMEOUT
from .step_secrets import add_secrets_of_failed_steps

PAGE_SIZE = 25
_MAX_CAUSES = 10_000
_MAX_ERROR_LENGTH = 300


def for_lists(letters: QuerySet[DeadLetter]) -> QuerySet[Any]:
    return with_small_payloads(letters.defer("old_args", "old_kwargs"), "job__")


def add_summaries(letters: list[Any], reveal: bool) -> None:
    """Set `call`, `secrets` and `summary`, the shortened error, on letters from `for_lists`."""
    add_calls(letters, reveal)
    if not reveal:
        add_secrets_of_failed_steps(letters)
    for letter in letters:
        error = letter.error if reveal or letter.knows_secrets else letter.exception
        letter.summary = error[:_MAX_ERROR_LENGTH] + "…" * (len(error) > _MAX_ERROR_LENGTH)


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
    samples = {row.cause: row for row in for_lists(DeadLetter.objects.filter(pk__in=ids))}
    add_summaries(list(samples.values()), reveal)
    for group in groups:
        if sample := samples.get(group["cause"]):
            group["sample"] = sample


def _open(queue: str | None) -> QuerySet[DeadLetter]:
    letters = DeadLetter.objects.open()
    return letters.filter(queue=queue) if queue else letters

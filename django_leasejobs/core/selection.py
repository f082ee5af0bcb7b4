"""What an operator chose, as batches of ids."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

from django.db.models import Max, Model, QuerySet

from django_leasejobs import conf

_M = TypeVar("_M", bound=Model)
_BATCH = 1000


class Listed(ABC):
    """Rows whose ids were read earlier, and that may be too many for one query."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def batches(self) -> Iterator[list[int]]:
        """Yield the ids in order, in lists."""

    @abstractmethod
    def note_changed(self, ids: list[int]) -> None:
        """An action calls this after each batch, with the rows that it changed."""


def select(chosen: _M | Iterable[_M], model: type[_M]) -> QuerySet[_M]:
    """An instance, a queryset or a list of instances, as a queryset."""
    everything = model._default_manager.all()
    if hasattr(chosen, "all"):
        chosen = chosen.all()
    if isinstance(chosen, QuerySet) and issubclass(chosen.model, model):
        if not chosen.query.is_sliced:
            return chosen.using(conf.alias())
        # Read the ids now. A slice would select other rows once these have changed.
        return everything.filter(pk__in=list(chosen.values_list("pk", flat=True)))
    items: list[Any] = list(chosen) if isinstance(chosen, Iterable) else [chosen]
    for item in items:
        if not isinstance(item, model):
            raise TypeError(
                f"Expected a {model.__name__} or a queryset of them, not a {type(item).__name__}."
            )
    return everything.filter(pk__in=[item.pk for item in items])


def select_where(
    chosen: _M | Iterable[_M] | Listed, model: type[_M], **applies: object
) -> QuerySet[_M] | Listed:
    """Like `select`, but skip the rows that an action's own statement would leave alone anyway."""
    return chosen if isinstance(chosen, Listed) else select(chosen, model).filter(**applies)


def count_changed(chosen: QuerySet[Any] | Listed, ids: list[int]) -> int:
    """Count the rows that one batch of an action changed, and tell a `Listed` which they are."""
    if isinstance(chosen, Listed):
        chosen.note_changed(ids)
    return len(ids)


def change_rows(
    chosen: QuerySet[Any] | Listed,
    change: Callable[[list[int]], list[int]],
    limit: int | None = None,
) -> int:
    """Call `change` with each batch of ids. Return how many rows it changed."""
    return sum(count_changed(chosen, change(ids)) for ids in in_batches(chosen, limit))


def count_rows(chosen: QuerySet[Any] | Listed, limit: int | None = None) -> int:
    if isinstance(chosen, Listed):
        return len(chosen) if limit is None else min(len(chosen), limit)
    return chosen[:limit].count()


def in_batches(chosen: QuerySet[Any] | Listed, limit: int | None = None) -> Iterator[list[int]]:
    """Yield the ids in order, in lists. Rows that are added meanwhile are left out."""

    def ids() -> Iterator[int]:
        if isinstance(chosen, Listed):
            yield from chain.from_iterable(chosen.batches())
            return
        newest = chosen.model._default_manager.aggregate(id=Max("pk"))["id"] or 0
        ordered = chosen.filter(pk__lte=newest).order_by("pk").values_list("pk", flat=True)
        last = 0
        while page := list(ordered.filter(pk__gt=last)[: 10 * _BATCH]):
            yield from page
            last = page[-1]

    remaining = islice(ids(), limit)
    while batch := list(islice(remaining, _BATCH)):
        yield batch

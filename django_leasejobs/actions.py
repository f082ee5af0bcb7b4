"""What an operator can do. The admin and the command line call these too.

Each takes an instance, a queryset or a list of instances, works in batches, and returns how many
it changed. What is already so is left alone and not counted.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from django.db.models import Max, Model, QuerySet

from . import conf, registry
from .calls import unchecked
from .durations import Duration, to_seconds
from .exceptions import InvalidArguments
from .models import DeadLetter, Job
from .options import whole_number
from .store import operate
from .text import clean_name

__all__ = ["cancel", "discard", "pause", "replay", "resume", "run_now"]

_M = TypeVar("_M", bound=Model)
_BATCH = 1000


def replay(
    letters: DeadLetter | Iterable[DeadLetter],
    args: Sequence[object] | None = None,
    kwargs: Mapping[str, object] | None = None,
    *,
    limit: int | None = None,
    spread: Duration = 0,
    progress: Callable[[int], object] | None = None,
) -> int:
    """Let dead jobs run again, with their failures reset.

    `args` and `kwargs` replace the stored ones, which the letter keeps. If they do not fit every
    job's handler, nothing is replayed. `limit` takes only the first so many, `spread` spaces the
    jobs evenly over that time, and `progress` is called with the count after each batch.
    """
    chosen = _selection(letters, DeadLetter).filter(closed_at=None)
    if limit is not None:
        whole_number(limit, "limit", least=0)
    step = 0.0
    if seconds := to_seconds(spread, "spread"):
        step = seconds / max(chosen[:limit].count(), 1)
    edits = _checked_edits(chosen, limit, args, kwargs)
    count = 0
    for ids in _batches(chosen, limit):
        delays = [(letter, (count + place) * step) for place, letter in enumerate(ids)]
        count += operate.replay(delays, *edits)
        if progress is not None:
            progress(count)
    return count


def discard(letters: DeadLetter | Iterable[DeadLetter], *, limit: int | None = None) -> int:
    """Close dead letters without running their jobs, and free the jobs' keys."""
    if limit is not None:
        whole_number(limit, "limit", least=0)
    chosen = _selection(letters, DeadLetter).filter(closed_at=None)
    return sum(map(operate.discard, _batches(chosen, limit)))


def cancel(jobs: Job | Iterable[Job]) -> int:
    """Cancel jobs that wait. For a running job it is a request, and a success wins."""
    return sum(map(operate.cancel, _batches(_selection(jobs, Job).filter(finished_at=None))))


def run_now(jobs: Job | Iterable[Job]) -> int:
    """Make scheduled jobs due, such as those that wait for a retry."""
    return sum(map(operate.run_now, _batches(_selection(jobs, Job).filter(state="scheduled"))))


def pause(queue: str) -> int:
    """Stop all workers from claiming in `queue`. Running jobs finish, and new ones are stored."""
    return int(operate.pause(clean_name(queue, "queue")))


def resume(queue: str) -> int:
    return int(operate.resume(clean_name(queue, "queue")))


def _selection(chosen: _M | Iterable[_M], model: type[_M]) -> QuerySet[_M]:
    everything = model._default_manager.all()
    if hasattr(chosen, "all"):
        chosen = chosen.all()
    if isinstance(chosen, QuerySet) and issubclass(chosen.model, model):
        if not chosen.query.is_sliced:
            return chosen.using(conf.alias())
        # Fixed now: a slice would move on to other rows as these change.
        return everything.filter(pk__in=list(chosen.values_list("pk", flat=True)))
    items: list[Any] = list(chosen) if isinstance(chosen, Iterable) else [chosen]
    for item in items:
        if not isinstance(item, model):
            raise TypeError(
                f"Expected a {model.__name__} or a queryset of them, not a {type(item).__name__}."
            )
    return everything.filter(pk__in=[item.pk for item in items])


def _batches(chosen: QuerySet[Any], limit: int | None = None) -> Iterator[list[int]]:
    """The ids in order. Rows that appear meanwhile, such as a second death's letter, are not."""

    def ids() -> Iterator[int]:
        newest = chosen.model._default_manager.aggregate(id=Max("pk"))["id"] or 0
        ordered = chosen.filter(pk__lte=newest).order_by("pk").values_list("pk", flat=True)
        last = 0
        while page := list(ordered.filter(pk__gt=last)[: 10 * _BATCH]):
            yield from page
            last = page[-1]

    remaining = islice(ids(), limit)
    while batch := list(islice(remaining, _BATCH)):
        yield batch


def _checked_edits(
    chosen: QuerySet[DeadLetter],
    limit: int | None,
    args: Sequence[object] | None,
    kwargs: Mapping[str, object] | None,
) -> tuple[str | None, str | None]:
    """The new args and kwargs, encoded, once they are known to fit every chosen job."""
    if args is None and kwargs is None:
        return None, None
    if not isinstance(args, list | tuple | None) or not isinstance(kwargs, Mapping | None):
        raise InvalidArguments("To replay with new arguments, args is a list and kwargs a dict.")
    encoded = ("[]", "{}")
    for ids in _batches(chosen, limit):
        jobs = Job.objects.filter(dead_letters__in=ids).values_list("name", "args", "kwargs")
        for name, old_args, old_kwargs in jobs:
            handler = registry.find(name)
            parameters = handler._parameters if handler else unchecked(name)
            encoded = parameters.encode(
                old_args if args is None else args, old_kwargs if kwargs is None else dict(kwargs)
            )
    return None if args is None else encoded[0], None if kwargs is None else encoded[1]

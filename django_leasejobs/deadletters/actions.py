"""What an operator can do with dead letters."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from django.db.models import QuerySet

from django_leasejobs.core import registry
from django_leasejobs.core.arguments import unchecked
from django_leasejobs.core.options import whole_number
from django_leasejobs.core.selection import Listed, count_rows, in_batches, select_where
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.models import DeadLetter, Job, Trial
from django_leasejobs.store import operate, trials
from django_leasejobs.values.durations import Duration, to_seconds

_LARGEST_SAMPLE = 1000


def replay(
    letters: DeadLetter | Iterable[DeadLetter] | Listed,
    args: Sequence[object] | None = None,
    kwargs: Mapping[str, object] | None = None,
    *,
    limit: int | None = None,
    spread: Duration = 0,
    progress: Callable[[int], object] | None = None,
) -> int:
    """Run dead jobs again, with their failure counts reset.

    `args` and `kwargs` replace the job's arguments, and the letter keeps the old ones. If they do
    not fit every job's handler, nothing is replayed. `limit` is the most letters to replay.
    `spread` spaces the jobs evenly over that time. `progress` gets the count after each batch.
    """
    chosen = select_where(letters, DeadLetter, closed_at=None)
    if limit is not None:
        whole_number(limit, "limit", least=0)
    step = 0.0
    if seconds := to_seconds(spread, "spread"):
        step = seconds / max(count_rows(chosen, limit), 1)
    edits = _checked_edits(chosen, limit, args, kwargs)
    count = 0
    for ids in in_batches(chosen, limit):
        delays = [(letter, (count + place) * step) for place, letter in enumerate(ids)]
        outdated = _jobs_with_outdated_keys(ids, args, kwargs) if any(edits) else []
        count += operate.replay(delays, *edits, freeing=outdated)
        if progress is not None:
            progress(count)
    return count


def discard(
    letters: DeadLetter | Iterable[DeadLetter] | Listed, *, limit: int | None = None
) -> int:
    """Close dead letters without running their jobs, and free the jobs' keys."""
    if limit is not None:
        whole_number(limit, "limit", least=0)
    chosen = select_where(letters, DeadLetter, closed_at=None)
    return sum(map(operate.discard, in_batches(chosen, limit)))


def trial_replay(
    letters: DeadLetter | Iterable[DeadLetter] | Listed, sample: int = 5
) -> Trial | None:
    """Replay `sample` of the letters now. Workers replay the rest when those jobs are done.

    The sample has at least one letter of each cause. If one of its jobs dies again or is cancelled,
    the trial fails and the rest stay open. Letters that are closed or in another trial are left
    out. Return None if no letter remains.
    """
    sample = whole_number(sample, "sample", 1, _LARGEST_SAMPLE)
    chosen = select_where(letters, DeadLetter, closed_at=None)
    trial_id = trials.start(in_batches(chosen), sample)
    return None if trial_id is None else Trial.objects.get(pk=trial_id)


def _jobs_with_outdated_keys(
    letter_ids: list[int], args: Sequence[object] | None, kwargs: Mapping[str, object] | None
) -> list[int]:
    """The jobs whose key was made from their arguments, and does not match the new arguments."""
    outdated = []
    for job in Job.objects.filter(dead_letters__in=letter_ids, key_held=True):
        if (handler := registry.find(job.name)) and (key_of := handler.key_function):
            new = key_of(
                job.args if args is None else args, job.kwargs if kwargs is None else kwargs
            )
            with suppress(Exception):  # The old arguments may be the reason that the job died.
                if key_of(job.args, job.kwargs) != job.key:
                    continue
            if new != job.key:
                outdated.append(job.pk)
    return outdated


def _checked_edits(
    chosen: QuerySet[DeadLetter] | Listed,
    limit: int | None,
    args: Sequence[object] | None,
    kwargs: Mapping[str, object] | None,
) -> tuple[str | None, str | None]:
    """Check that the new args and kwargs fit every chosen job, and return them encoded."""
    if args is None and kwargs is None:
        return None, None
    if not isinstance(args, list | tuple | None) or not isinstance(kwargs, Mapping | None):
        raise InvalidArguments("To replay with new arguments, args is a list and kwargs a dict.")
    encoded = ("[]", "{}")
    for ids in in_batches(chosen, limit):
        jobs = Job.objects.filter(dead_letters__in=ids).values_list("name", "args", "kwargs")
        for name, old_args, old_kwargs in jobs:
            handler = registry.find(name)
            parameters = handler.parameters if handler else unchecked(name)
            encoded = parameters.encode(
                old_args if args is None else args, old_kwargs if kwargs is None else dict(kwargs)
            )
    return None if args is None else encoded[0], None if kwargs is None else encoded[1]

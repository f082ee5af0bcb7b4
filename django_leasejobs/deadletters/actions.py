"""What an operator can do with dead letters."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext

from django_leasejobs.core.options import whole_number
from django_leasejobs.core.selection import (
    Listed,
    change_rows,
    count_changed,
    count_rows,
    in_batches,
    select_where,
)
from django_leasejobs.db import database
from django_leasejobs.models import DeadLetter, Trial
from django_leasejobs.store import operate, trials
from django_leasejobs.values.durations import Duration, to_seconds

from . import edits, rewinds

_LARGEST_SAMPLE = 1000


def replay(
    letters: DeadLetter | Iterable[DeadLetter] | Listed,
    args: Sequence[object] | None = None,
    kwargs: Mapping[str, object] | None = None,
    *,
    limit: int | None = None,
    spread: Duration = 0,
    progress: Callable[[int], object] | None = None,
    keep_progress: bool | None = None,
    from_step: str | None = None,
) -> int:
    """Run dead jobs again, with their failure counts reset.

    `args` and `kwargs` replace the job's arguments, and the letter keeps the old ones. The job
    takes the key and the limit of the new arguments. If they do not fit a job's handler, or another
    job holds their key, InvalidArguments is raised and nothing is replayed.

    A job whose arguments change starts afresh: its checkpoint and progress are cleared, and it
    opens its batches anew. `keep_progress=True` keeps all that, and False always clears the
    checkpoint and the progress.

    A workflow keeps its records, and resumes at the step that failed. With `from_step`, that step
    and the later ones run again. If a job has no such step, nothing is replayed.

    `limit` is the most letters to replay. `spread` spaces the jobs evenly over that time.
    `progress` gets the count after each batch.
    """
    chosen = select_where(letters, DeadLetter, closed_at=None)
    if limit is not None:
        whole_number(limit, "limit", least=0)
    step = 0.0
    if seconds := to_seconds(spread, "spread"):
        step = seconds / max(count_rows(chosen, limit), 1)
    batches: Iterable[list[int]] = in_batches(chosen, limit)
    edit = positions = None
    if from_step is not None:
        batches = list(batches)
        positions = rewinds.plan(batches, from_step)
    if args is not None or kwargs is not None or keep_progress is False:
        batches = list(batches)
        edit = edits.plan(batches, args, kwargs, keep_progress)
        batches = [[letter for letter in ids if letter in edit.jobs] for ids in batches]
    count = 0
    # An edit is one transaction, since the key of its last job may turn out to be taken.
    with database().transaction() if edit else nullcontext():
        for ids in batches:
            delays = [(letter, (count + place) * step) for place, letter in enumerate(ids)]
            count += count_changed(chosen, operate.replay(delays, edit, positions))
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
    return change_rows(chosen, operate.discard, limit)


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

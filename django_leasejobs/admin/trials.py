"""Trial replays on the pages of dead letters: the trials, and the letters that they hold."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from django.db.models import Count, QuerySet

from django_leasejobs.db.time_limits import TooSlow, within
from django_leasejobs.models import DeadLetter, Job, Trial
from django_leasejobs.models.batches import TrialLetter

from .masking import secrets_of

RECENT = 5
_MAX_OPEN = 50
_COUNT_TIMEOUT = 0.5


def newest_first() -> QuerySet[Trial]:
    return Trial.objects.order_by("-pk")


def open_and_recent() -> list[Trial]:
    trials = {*newest_first().filter(closed_at=None)[:_MAX_OPEN], *newest_first()[:RECENT]}
    return sorted(trials, key=lambda trial: -trial.pk)


def add_reasons(trials: Iterable[Any], reveal: bool) -> None:
    """Set `reason` on each trial. Its error may quote the secrets of the job that failed it."""
    for trial in trials:
        trial.reason = trial.error
        if trial.error and not reveal:
            job = Job.objects.filter(pk=trial.failed_job_id).first()
            # A pruned job's secrets are unknown, so the error that follows the colon is left out.
            trial.reason = secrets_of(job).mask(trial.error) if job else trial.error.split(":")[0]


def _held() -> QuerySet[TrialLetter]:
    """The letters that a worker will replay if their trial's sample succeeds."""
    trials = Trial.objects.filter(closed_at=None).exclude(state=Trial.State.FAILED)
    return TrialLetter.objects.filter(sample_job_id=None, trial__in=trials)


def mark_held(letters: Sequence[Any]) -> None:
    """Set `trial_id` on each letter: the trial that holds it, or None."""
    ids = [letter.pk for letter in letters if letter.closed_at is None]
    trials = dict(_held().filter(letter_id__in=ids).values_list("letter_id", "trial_id"))
    for letter in letters:
        letter.trial_id = trials.get(letter.pk)


def held_by_cause(queue: str | None) -> dict[str, int]:
    """How many open letters of each cause trials hold. Empty if counting takes too long."""
    letters = DeadLetter.objects.open().filter(pk__in=_held().values("letter_id"))
    letters = letters.filter(queue=queue) if queue else letters
    if _held().exists():
        with suppress(TooSlow), within(_COUNT_TIMEOUT):
            return dict(letters.values_list("cause").annotate(count=Count("*")))
    return {}

"""Running stored jobs here and now, through the worker's own claim, execution and outcome code."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet

from django_leasejobs import batches, conf, deadletters
from django_leasejobs import schedules as declared
from django_leasejobs.core import options, registry
from django_leasejobs.core.handlers import as_handler
from django_leasejobs.db import clock
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Job, Schedule
from django_leasejobs.monitoring.queue_names import read_queues
from django_leasejobs.store import limits, poll, promote
from django_leasejobs.store.claim import Claim, ClaimingWorker, claim, claim_by_id, claim_isolated
from django_leasejobs.values.durations import Duration, to_seconds

from .autocommit import autocommit
from .inline import DrainError, InlineWorker, not_taken

# Snooze(0) waits a millisecond, and whether that has passed must not be left to chance.
_SLACK = timedelta(milliseconds=5)


def drain(
    *,
    now: datetime | Duration | None = None,
    follow_retries: bool = False,
    queues: str | Iterable[str] | None = None,
    schedules: bool = True,
    limit: int = 1000,
) -> int:
    """Run what is due, and what that makes due, in this thread. Return how many attempts ran.

    A handler's exception is recorded and then raised here. With `follow_retries` it is not raised,
    and the job is retried without its backoff until it is done or dead. `now` is a later time to
    treat as the present, or how much later that is. Only then do schedules fire, for the time in
    between. `limit` is how many attempts may run beyond one for each job that is already waiting.
    """
    options.whole_number(limit, "drain's limit", least=0)
    served = _queues(queues)
    worker, runs = InlineWorker(follow_retries=follow_retries), Counter[str]()
    with autocommit():
        later = _later(now)
        if schedules and later:
            _fire_until(later)
        most = limit + Job.objects.filter(finished_at=None).count()
        for claimed in _due(worker.claimant, served, later):
            if runs.total() >= most:
                worker.hand_back(claimed)
                raise _endless(runs, limit)
            runs[claimed.name] += worker.attempt(claimed)
    return runs.total()


def run_twice(handler: object, /, *args: Any, **kwargs: Any) -> Job:
    """Enqueue a job and run it twice, as when a worker dies just before it records a success.

    No other job runs. An `atomic` handler runs once, because its success cannot be lost.
    """
    job = as_handler(handler).enqueue(*args, **kwargs)
    worker = InlineWorker(follow_retries=False)
    with autocommit():
        if not (first := claim_by_id(worker.claimant, job.pk)):
            raise DrainError(f"The key of this call is held by {job}, which is {job.state}.")
        worker.attempt(first[0], forget_success=True)
        for second in claim_by_id(worker.claimant, job.pk):
            worker.attempt(second)
    return Job.objects.get(pk=job.pk)


def _queues(queues: str | Iterable[str] | None) -> set[str] | None:
    if queues is None:
        return None
    if names := read_queues(queues, "A queue to drain"):
        return set(names)
    raise InvalidOption("drain's queues names no queue. Leave it out to drain them all.")


def _later(now: datetime | Duration | None) -> datetime | None:
    if now is None:
        return None
    if isinstance(now, datetime):
        return options.instant(now, "drain's now")
    return clock() + timedelta(seconds=to_seconds(now, "drain's now, unless it is a datetime,"))


def _fire_until(later: datetime) -> None:
    declared.sync("")
    # What fell due since the test database was migrated, perhaps days ago, is no test's doing.
    start = min(clock(), later)
    QuerySet(Schedule, using=conf.alias()).filter(next_run_at__lt=start).update(next_run_at=start)
    while declared.fire_due(now=later):
        pass


def _due(
    claimant: ClaimingWorker, queues: set[str] | None, later: datetime | None
) -> Iterator[Claim]:
    """One job at a time, so that an exception leaves none leased. Queues take turns."""
    ahead = max(math.ceil((later - clock()).total_seconds()), 0) if later else 0
    busy = True
    while busy:
        soon = clock() + _SLACK
        promote.promote(options.MOST, max(later or soon, soon))
        busy = False
        for place, queue in sorted(poll.find_work().places):
            if queues is None or queue in queues:
                for claimed in _claim(claimant, place, queue, ahead):
                    busy = True
                    yield claimed
        busy = busy or bool(batches.settle() + deadletters.advance_trials())


def _claim(claimant: ClaimingWorker, place: str, queue: str, ahead: float) -> list[Claim]:
    if place == "ready":
        return claim(claimant, queue, 1)
    if place == "apart":
        return claim_isolated(claimant, queue, suspect_too=True)
    asks = [_ask(*head, ahead) for head in limits.waiting_limits(queue, "", options.MOST)]
    return limits.claim_limited(claimant, queue, asks, 1) if asks else []


def _ask(key: str, losses: int | None, ahead: float) -> limits.LimitRequest:
    if (handler := registry.find(key.partition(" ")[0])) is None:
        raise not_taken(Job.objects.filter(state="blocked", limit_key=key)[0])
    starts = period = None
    if rate := handler.options.rate:
        # Each period that is taken to have passed brings its starts.
        starts = min(rate.starts * (1 + int(ahead // rate.seconds)), options.MOST)
        period = rate.seconds
    return limits.LimitRequest(
        key, 1, losses is not None, handler.options.max_running, starts, period
    )


def _endless(runs: Counter[str], limit: int) -> DrainError:
    most = ", ".join(f"{name} ran {count:,} times" for name, count in runs.most_common(3))
    return DrainError(
        f"Jobs are still due after {runs.total():,} attempts: {most}. One may snooze, fail or "
        f"enqueue itself without end. If there really are so many, raise drain(limit={limit})."
    )

"""Running stored jobs here and now, through the worker's own claim, execution and outcome code."""

from collections import Counter
from collections.abc import Generator, Iterable
from contextlib import closing
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet

from django_leasejobs import conf
from django_leasejobs import schedules as declared
from django_leasejobs.core import options
from django_leasejobs.core.handlers import as_handler
from django_leasejobs.db import clock
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Job, Schedule
from django_leasejobs.store.claim import claim_by_id
from django_leasejobs.values.durations import Duration, to_seconds
from django_leasejobs.values.text import read_queues

from . import advancing
from .autocommit import autocommit
from .claiming import claim_due, find_options
from .drain_worker import DrainError, DrainWorker


def drain(
    *,
    now: datetime | Duration | None = None,
    advance: Duration | None = None,
    follow_retries: bool = False,
    queues: str | Iterable[str] | None = None,
    schedules: bool = True,
    limit: int = 1000,
    check_replay: bool = False,
) -> int:
    """Run what is due, and what that makes due, in this thread. Return how many attempts ran.

    A handler's exception is recorded and then raised here. With `follow_retries` it is not raised,
    and the job is retried until it is done or dead: without its backoff, unless time advances.
    `advance` moves through that much time step by step, so that delays add up, and the time stays
    moved until the test ends. `now` moves nothing: it is a later time to treat as the present, or
    how much later that is. Schedules fire only with one of these two, for the time in between.
    `limit` is how many attempts may run beyond one for each job that is already waiting.
    `check_replay` runs a workflow from the top after each step, and fails if it goes another way.
    """
    options.whole_number(limit, "drain's limit", least=0)
    problem = "drain's queues names no queue. Leave it out to drain them all."
    served = None if queues is None else read_queues(queues, "A queue to drain", if_none=problem)
    if now is not None and advance is not None:
        raise InvalidOption("drain takes now or advance, and not both.")
    worker = DrainWorker(
        follow_retries=follow_retries, keep_backoff=advance is not None, check_replay=check_replay
    )
    runs, most, looks_ahead = Counter[str](), None, now is not None or advance is not None
    with autocommit(), closing(_moments(now, advance, schedules=schedules)) as moments:
        for later in moments:
            if most is None:
                most = limit + Job.objects.filter(finished_at=None).count()
            for claimed in claim_due(worker.identity, served, later, looks_ahead=looks_ahead):
                if runs.total() >= most:
                    worker.release(claimed)
                    raise _endless_error(runs, limit, schedules=schedules and advance is not None)
                runs[claimed.name] += worker.run(claimed)
    return runs.total()


def run_twice(handler: object, /, *args: Any, **kwargs: Any) -> Job:
    """Enqueue a job and run it twice, as when a worker dies just before it records a success.

    No other job runs. An `atomic` handler runs once, because its success cannot be lost.
    """
    job = as_handler(handler).enqueue(*args, **kwargs)
    worker = DrainWorker(follow_retries=False)
    with autocommit():
        if not (first := claim_by_id(worker.identity, job.pk)):
            raise DrainError(f"The key of this call is held by {job}, which is {job.state}.")
        worker.run(first[0], forget_success=True)
        for second in claim_by_id(worker.identity, job.pk):
            worker.run(second)
    return Job.objects.get(pk=job.pk)


def _moments(
    now: datetime | Duration | None, advance: Duration | None, *, schedules: bool
) -> Generator[datetime | None, None, None]:
    """Each time to run jobs at, once its schedules have fired. None is the present."""
    if advance is not None:
        span = timedelta(seconds=to_seconds(advance, "drain's advance"))
        yield from advancing.moments(span, find_options, schedules=schedules)
        return
    if (later := _later(now)) and schedules:
        _fire_until(later)
    yield later


def _later(now: datetime | Duration | None) -> datetime | None:
    if now is None:
        return None
    if isinstance(now, datetime):
        return options.instant(now, "drain's now")
    return clock() + timedelta(seconds=to_seconds(now, "drain's now, unless it is a datetime,"))


def _fire_until(later: datetime) -> None:
    declared.sync("")
    # Skip what fell due since the test database was migrated, which may have been days ago.
    start = min(clock(), later)
    QuerySet(Schedule, using=conf.alias()).filter(next_run_at__lt=start).update(next_run_at=start)
    while declared.fire_due(now=later):
        pass


def _endless_error(runs: Counter[str], limit: int, *, schedules: bool) -> DrainError:
    most = ", ".join(f"{name} ran {count:,} times" for name, count in runs.most_common(3))
    return DrainError(
        f"Jobs are still due after {runs.total():,} attempts: {most}. One may snooze, fail or "
        f"enqueue itself without end. If there really are so many, raise drain(limit={limit})."
        + (" To keep schedules from firing, pass schedules=False." if schedules else "")
    )

"""Running stored jobs here and now, through the worker's own claim, execution and outcome code."""

import math
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.db.models import QuerySet

from django_leasejobs import batches, conf, deadletters
from django_leasejobs import schedules as declared
from django_leasejobs.core import options, registry
from django_leasejobs.core.handlers import as_handler
from django_leasejobs.db import clock
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.execution.claim_policy import SOURCES
from django_leasejobs.execution.job_source import Capacity, FindOptions, JobSource
from django_leasejobs.execution.limited_jobs import LimitedJobs, limit_requests
from django_leasejobs.models import Job, Schedule
from django_leasejobs.store import debounce, expire, lines, poll, promote, waits, wake
from django_leasejobs.store.celery_jobs import enqueue_reports
from django_leasejobs.store.claim import Claim, ClaimingWorker, claim_by_id
from django_leasejobs.store.limits import LimitRequest
from django_leasejobs.store.waiting_limits import WaitingLimit
from django_leasejobs.values.durations import Duration, to_seconds
from django_leasejobs.values.text import read_queues
from django_leasejobs.values.waits import NOT_LIMITS

from . import advancing
from .autocommit import autocommit
from .drain_worker import DrainError, DrainWorker, no_handler_error

# Snooze(0) waits a millisecond, and whether that has passed must not be left to chance.
_SLACK = timedelta(milliseconds=5)
_ONE_JOB = Capacity(jobs=1, prefetch=0, isolated=True, suspect=True)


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
            for claimed in _due(worker.identity, served, later, looks_ahead=looks_ahead):
                if runs.total() >= most:
                    worker.release(claimed)
                    raise _endless(runs, limit, schedules=schedules and advance is not None)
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
        yield from advancing.steps(span, _find_options, schedules=schedules)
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
    # What fell due since the test database was migrated, perhaps days ago, is no test's doing.
    start = min(clock(), later)
    QuerySet(Schedule, using=conf.alias()).filter(next_run_at__lt=start).update(next_run_at=start)
    while declared.fire_due(now=later):
        pass


def _due(
    worker: ClaimingWorker, queues: list[str] | None, later: datetime | None, *, looks_ahead: bool
) -> Iterator[Claim]:
    """Claim one job at a time, so that an exception leaves none leased. Queues take turns."""
    skipped = max(math.ceil((later - clock()).total_seconds()), 0) if later else 0
    sources = SOURCES | {"blocked": partial(_LimitedJobs, skipped=skipped)}
    # These remember whose turn it is.
    kept: dict[tuple[str, str], JobSource] = {}
    busy, began = True, clock()
    while busy:
        soon = clock() + _SLACK
        expire.expire(options.MOST)
        if later:
            expire.expire_by(later, began, options.MOST)
        # However long these were put off, they would be due again in the time ahead.
        staying = debounce.held_back(registry.names_of) if looks_ahead else ()
        waits.end_sleeps_by(max(later or soon, soon))
        promote.promote(options.MOST, max(later or soon, soon), staying=staying)
        busy = bool(wake.wake(options.MOST)[0])
        for kind, queue in _places():
            if queues is None or queue in queues:
                source = kept.get((kind, queue)) or sources[kind](worker, queue, _find_options)
                if kind in {"fair", "blocked"}:
                    kept[kind, queue] = source
                for claimed in source.claim(_ONE_JOB):
                    busy = True
                    yield claimed
        busy = busy or bool(batches.settle() + deadletters.advance_trials())
        busy = busy or bool(enqueue_reports(options.MOST))
        # A wait times out last, since any of those jobs might have sent its event.
        busy = busy or bool(later and waits.time_out_by(later))


def _places() -> list[tuple[str, str]]:
    """Advance every free line, and return each (kind, queue) to claim from."""
    places = set(poll.find_work().places)
    if ("line", "") in places and (free := lines.page("", options.MOST).free):
        lines.advance(free)
        places = set(poll.find_work().places)
    # In a queue with fair jobs, the ready jobs take their turns among those.
    joined = {("ready", queue) for kind, queue in places if kind == "fair"}
    return sorted(places - joined - {("line", "")})


def _find_options(name: str) -> options.Options | None:
    return handler.options if (handler := registry.find(name)) else None


class _LimitedJobs(LimitedJobs):
    """A worker's policy for limits, in a fixed order and as if `skipped` seconds had passed."""

    page_size = options.MOST

    def __init__(
        self, worker: ClaimingWorker, queue: str, find_options: FindOptions, skipped: float
    ) -> None:
        super().__init__(worker, queue, find_options)
        self._skipped = skipped

    def requests(self, page: list[WaitingLimit], capacity: Capacity) -> list[LimitRequest]:
        requests = limit_requests(page, capacity, self.find_options)
        known = {*NOT_LIMITS, *(request.limit_key for request in requests)}
        for key in {limit.key for limit in page} - known:
            raise no_handler_error(Job.objects.filter(state="blocked", limit_key=key)[0])
        return [self._with_skipped_periods(request) for request in requests]

    def _with_skipped_periods(self, request: LimitRequest) -> LimitRequest:
        if not (request.starts and request.period):
            return request
        periods = 1 + int(self._skipped // request.period)
        return request._replace(starts=min(request.starts * periods, options.MOST))


def _endless(runs: Counter[str], limit: int, *, schedules: bool) -> DrainError:
    most = ", ".join(f"{name} ran {count:,} times" for name, count in runs.most_common(3))
    return DrainError(
        f"Jobs are still due after {runs.total():,} attempts: {most}. One may snooze, fail or "
        f"enqueue itself without end. If there really are so many, raise drain(limit={limit})."
        + (" To keep schedules from firing, pass schedules=False." if schedules else "")
    )

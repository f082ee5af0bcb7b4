"""How late queues and schedules are. This works without any worker."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from django.utils.translation import gettext as _

from django_leasejobs.core import registry
from django_leasejobs.core.call_secrets import call_secrets
from django_leasejobs.core.options import Options
from django_leasejobs.core.selection import in_batches
from django_leasejobs.db.time_limits import if_small
from django_leasejobs.models import Queue, Schedule
from django_leasejobs.models.watched_jobs import watched_jobs
from django_leasejobs.store import reports
from django_leasejobs.store.reports import Head
from django_leasejobs.values.secret_names import MASK
from django_leasejobs.values.waits import LINE

from .due import waits_for_thread
from .health_report import PausedQueue, Reason
from .limit_room import LimitRoom
from .lines import NextInLines
from .snapshot_types import ScheduleStatus
from .wake_ups import WakeUps, not_woken, read_wake_ups
from .worker_coverage import WorkerCoverage, why_no_worker

MOST_SCHEDULES = 1000
# A probe does not load larger arguments. It masks the whole error instead.
_LARGEST_ARGUMENTS = 10_000


class Wait(NamedTuple):
    job: Head
    age: float


class QueueAges(NamedTuple):
    """The longest wait in each queue. A paused queue has no age, and is listed in `paused`."""

    waits: dict[str, Wait]
    paused: dict[str, datetime]
    workers: WorkerCoverage
    limits: LimitRoom
    # By queue, the due jobs that are first in a free line.
    next_in_lines: Counter[str]
    paused_queues: tuple[PausedQueue, ...]
    wake_ups: WakeUps

    def cause(self, queue: str) -> Reason:
        """Why no worker has claimed the queue's oldest job."""
        job = self.waits[queue].job
        reason = why_no_worker(self.workers, queue, job.name, job.declined, job.started_at)
        if job.state == "leased":
            text = _("Its lease has expired, and no worker has taken it over.")
            return Reason("lease_expired", f"{text} {reason or ''}".strip())
        if job.state == "waiting":
            return not_woken(reason)
        if job.limit_key == LINE and reason is None:
            return Reason("no_worker", _("No live worker is new enough to run ordered jobs."))
        return reason or Reason("backlog", _("Its workers are busy, or are not keeping up."))


def read_ages(now: float) -> QueueAges:
    """A queue's age is how long its oldest due job has waited, while no limit or line held it."""
    workers, paused, resumed = WorkerCoverage(), {}, {}
    for name, paused_at, resumed_at in Queue.objects.values_list("name", "paused_at", "resumed_at"):
        if paused_at is not None:
            paused[name] = paused_at
        elif resumed_at is not None:
            resumed[name] = resumed_at.timestamp()
    waits: dict[str, Wait] = {}
    limits, lines = LimitRoom(), NextInLines()
    wake_ups = read_wake_ups()
    due = [head for head in (*reports.heads(), *wake_ups.oldest) if head.due_at <= now]
    heads = [head for head in due if head.queue not in paused]
    found = [pair for head in heads for pair in _not_held(head, workers, limits)]
    may_have_lines = any(head.limit_key for head in heads)
    first = [job for job in lines.jobs if job.queue not in paused] if may_have_lines else []
    for job, since in [*found, *((job, lines.since) for job in first)]:
        age = max(now - max(since, job.due_at, resumed.get(job.queue, 0.0)), 0.0)
        if age >= (waits[job.queue].age if job.queue in waits else 0):
            waits[job.queue] = Wait(job, age)
    next_in_lines = Counter(job.queue for job in first)
    paused_queues = _paused(paused, due, now)
    return QueueAges(waits, paused, workers, limits, next_in_lines, paused_queues, wake_ups)


def _paused(paused: dict[str, datetime], due: list[Head], now: float) -> tuple[PausedQueue, ...]:
    oldest = {head.queue: head for head in sorted(due, key=lambda head: -head.due_at)}
    found = []
    for name, since in sorted(paused.items()):
        job = oldest.get(name)
        wait = (job.id, now - job.due_at) if job else (None, None)
        found.append(PausedQueue(name, since, max(now - since.timestamp(), 0.0), *wait))
    return tuple(found)


def _not_held(
    oldest: Head, workers: WorkerCoverage, limits: LimitRoom
) -> Iterator[tuple[Head, float]]:
    """Yield the jobs that may have waited longest in one queue and state, each with since when."""
    if oldest.limit_key is None or oldest.state not in {"scheduled", "blocked"}:
        yield oldest, 0.0
        return
    yield from waits_for_thread(oldest, limits)
    if oldest.state == "blocked":  # Held or not, it cannot run if no worker would take it.
        yield from _unserved(oldest, workers)


def _unserved(oldest: Head, workers: WorkerCoverage) -> Iterator[tuple[Head, float]]:
    """Yield each blocked job that no live worker can run, and since when none could."""
    for job in (oldest, *reports.limit_heads(oldest.queue)):
        if job.limit_key == LINE:
            continue
        if why_no_worker(workers, job.queue, job.name, job.declined, job.started_at) is None:
            continue
        if workers.newest_start(job.queue, job.name) is None:
            yield job, workers.served_until(job.queue, job.name)
        else:
            yield job, job.started_at or 0.0


def lateness(now: datetime, *, include_on_time: bool = False) -> tuple[ScheduleStatus, ...]:
    """The schedules that are overdue or whose jobs die, with the most overdue first.

    `include_on_time` adds those that are due next. MOST_SCHEDULES limits each of the three groups.
    """
    active = Schedule.objects.active().defer("args", "kwargs", "declaration")
    by_due = active.order_by("next_run_at")
    unfired = [*by_due.overdue(now)[:MOST_SCHEDULES]]
    unfired += by_due[:MOST_SCHEDULES] if include_on_time else ()
    found = [_status(row, now) for row in unfired]
    if deaths := _deaths():
        found += [_status(row, now, *deaths[row.pk]) for row in active.filter(pk__in=deaths)]
    worst: dict[int, ScheduleStatus] = {}
    for status in sorted(found, key=lambda status: (-status.lateness, status.name)):
        worst.setdefault(status.id, status)
    errors = _masked_errors([status.id for status in worst.values() if status.error])
    return tuple(replace(status, error=errors.get(status.id, "")) for status in worst.values())


def _masked_errors(schedule_ids: list[int]) -> dict[int, str]:
    """Errors may quote secret arguments, and monitors and the overview show them to anyone."""
    small = (if_small(column, _LARGEST_ARGUMENTS) for column in ("args", "kwargs"))
    rows = Schedule.objects.filter(pk__in=schedule_ids)
    return {
        pk: MASK if None in call else call_secrets(handler, *call).mask(error)
        for pk, error, handler, *call in rows.values_list("pk", "error", "handler", *small)
    }


def _deaths() -> dict[int, tuple[datetime, int]]:
    """For each schedule whose jobs die: the first dead occurrence, and the latest dead job's id."""
    deaths: dict[int, tuple[datetime, int]] = {}
    # Read in batches and stop early, to limit the cost when very many schedules are failing.
    for ids in in_batches(watched_jobs().dead().filter(schedule__next_run_at__isnull=False)):
        dying = watched_jobs().filter(pk__in=ids).dying().order_by("id")
        for schedule, due, job_id in dying.values_list("schedule", "occurrence", "job"):
            deaths[schedule] = (deaths[schedule][0] if schedule in deaths else due, job_id)
        if len(deaths) >= MOST_SCHEDULES:
            break
    return deaths


def _status(
    row: Schedule, now: datetime, due: datetime | None = None, dead_job_id: int | None = None
) -> ScheduleStatus:
    handler = None if row.queue else registry.find_quietly(row.handler)
    return ScheduleStatus(
        id=row.pk,
        name=row.name,
        queue=row.queue or (handler.options if handler else Options()).queue,
        next_run_at=row.next_run_at,
        lateness=row.lateness(now, due),
        late_after=row.late_after,
        dead_job_id=dead_job_id,
        error=row.error,
    )

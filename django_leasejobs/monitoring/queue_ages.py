"""How long the oldest due job of each queue has waited. This works without any worker."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from django.utils.translation import gettext as _

from django_leasejobs.models import Queue
from django_leasejobs.store import reports
from django_leasejobs.store.reports import Head
from django_leasejobs.values.waits import LINE

from .due import waits_for_thread
from .health_report import PausedQueue, Reason
from .limit_room import LimitRoom
from .lines import NextInLines
from .wake_ups import WakeUps, not_woken, read_wake_ups
from .worker_coverage import WorkerCoverage, why_no_worker


class LongestWait(NamedTuple):
    job: Head
    age: float


class QueueAges(NamedTuple):
    """The longest wait in each queue. A paused queue has no age, and is listed in `paused`."""

    waits: dict[str, LongestWait]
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
    waits: dict[str, LongestWait] = {}
    limits, lines = LimitRoom(), NextInLines()
    wake_ups = read_wake_ups()
    due = [head for head in (*reports.heads(), *wake_ups.oldest) if head.due_at <= now]
    heads = [head for head in due if head.queue not in paused]
    found = [pair for head in heads for pair in _not_held(head, workers, limits)]
    may_have_lines = any(head.limit_key for head in heads)
    first = [job for job in lines.jobs if job.queue not in paused] if may_have_lines else []
    for job, since in [*found, *((job, lines.served_until) for job in first)]:
        age = max(now - max(since, job.due_at, resumed.get(job.queue, 0.0)), 0.0)
        if age >= (waits[job.queue].age if job.queue in waits else 0):
            waits[job.queue] = LongestWait(job, age)
    next_in_lines = Counter(job.queue for job in first)
    paused_queues = _paused(paused, due, now)
    return QueueAges(waits, paused, workers, limits, next_in_lines, paused_queues, wake_ups)


def _paused(paused: dict[str, datetime], due: list[Head], now: float) -> tuple[PausedQueue, ...]:
    oldest = {head.queue: head for head in sorted(due, key=lambda head: -head.due_at)}
    found = []
    for name, since in sorted(paused.items()):
        job, seconds = oldest.get(name), max(now - since.timestamp(), 0.0)
        job_id, waited = (job.id, now - job.due_at) if job else (None, None)
        found.append(PausedQueue(name, since, seconds, job_id, waited))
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

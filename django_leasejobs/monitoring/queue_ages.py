"""A queue's age: how long its oldest due job has waited. This works without any worker."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.utils.translation import gettext as _

from django_leasejobs.models import Queue
from django_leasejobs.store import reports
from django_leasejobs.store.reports import Head

from .reasons import Reason, why_no_worker
from .worker_coverage import WorkerCoverage


@dataclass(frozen=True, slots=True)
class Wait:
    job: Head
    age: float


@dataclass(frozen=True, slots=True)
class QueueAges:
    """The longest wait in each queue. A paused queue has no age, and is listed in `paused`."""

    waits: dict[str, Wait]
    paused: dict[str, datetime]
    workers: WorkerCoverage

    def cause(self, queue: str) -> Reason:
        """Why no worker has claimed the queue's oldest job."""
        job = self.waits[queue].job
        reason = why_no_worker(self.workers, queue, job.name, job.declined, job.started_at)
        if job.state == "leased":
            text = _("Its lease has expired, and no worker has taken it over.")
            return Reason("lease_expired", f"{text} {reason or ''}".strip())
        return reason or Reason("backlog", _("Its workers are busy, or are not keeping up."))


def read_ages(now: float) -> QueueAges:
    workers, paused, resumed = WorkerCoverage(), {}, {}
    for name, paused_at, resumed_at in Queue.objects.values_list("name", "paused_at", "resumed_at"):
        if paused_at is not None:
            paused[name] = paused_at
        elif resumed_at is not None:
            resumed[name] = resumed_at.timestamp()
    waits: dict[str, Wait] = {}
    for head in reports.heads():
        if head.queue in paused:
            continue
        for job, since in _unserved(head, workers) if head.state == "blocked" else [(head, 0.0)]:
            age = now - max(since, job.due_at, resumed.get(job.queue, 0.0))
            if age >= (waits[job.queue].age if job.queue in waits else 0):
                waits[job.queue] = Wait(job, age)
    return QueueAges(waits, paused, workers)


def _unserved(oldest: Head, workers: WorkerCoverage) -> Iterator[tuple[Head, float]]:
    """Yield each blocked job that no live worker can run, and the time since which none could."""
    for job in (oldest, *reports.limit_heads(oldest.queue)):
        if why_no_worker(workers, job.queue, job.name, job.declined, job.started_at) is None:
            continue
        if workers.newest_start(job.queue, job.name) is None:
            yield job, workers.served_until(job.queue, job.name)
        else:
            yield job, job.started_at or 0.0

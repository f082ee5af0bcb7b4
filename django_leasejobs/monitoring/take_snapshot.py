"""Take a snapshot. Counts have limits, so the cost does not grow with the tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db.models import F, Q
from django.db.models.lookups import IsNull

from django_leasejobs import conf
from django_leasejobs.db import clock, session
from django_leasejobs.models import Job, Worker
from django_leasejobs.store import reports, wait_reports

from . import queue_names
from .due import DueJobs, count_due
from .health_checks import MAX_LETTERS, limit_for, run_checks
from .health_report import Health
from .queue_ages import QueueAges, read_ages
from .schedule_lateness import lateness
from .snapshot_types import Count, LeasedJob, OldTransaction, QueueStatus, Snapshot, WorkerStatus

MAX_COUNTED = 10_000
MAX_RUNNING = 100
OLD_SECONDS = 60.0
OLD_TRANSACTIONS = 10_000

_Leases = Sequence[tuple[str, str, int, int]]


def snapshot() -> Snapshot:
    """Read the state of the system, on the caller's connection."""
    now = clock()
    ages, leases = read_ages(now.timestamp()), reports.leases()
    schedules = lateness(now, include_on_time=True)
    health = run_checks(ages, schedules)
    workers = tuple(_workers(now, leases))
    serving = [worker for worker in workers if worker.live and not worker.stopping]
    queues = list(_queues(ages, leases, serving, health))
    declared = queue_names.declared() | {schedule.queue for schedule in schedules}
    idle = sorted(declared - {queue.name for queue in queues})
    old: Any = session.oldest_snapshot(OLD_SECONDS, OLD_TRANSACTIONS)
    return Snapshot(
        taken_at=now,
        health=health,
        queues=tuple(sorted(queues, key=lambda queue: (-(queue.age or 0), queue.name))),
        workers=workers,
        schedules=schedules,
        running=tuple(_running(now)),
        old_transaction=OldTransaction(*old) if old else None,
        idle_queues=tuple(_idle_queue(name, serving) for name in idle),
    )


def _idle_queue(name: str, serving: list[WorkerStatus]) -> QueueStatus:
    return QueueStatus(
        name=name,
        age=None,
        oldest_job_id=None,
        max_age=limit_for(conf.config().max_age, name),
        ready=Count(),
        scheduled=Count(),
        blocked=Count(),
        running=0,
        expired=0,
        dead=Count(),
        dead_last_hour=Count(),
        workers=_count_workers(name, serving),
        paused_at=None,
        healthy=True,
    )


def _count_workers(queue: str, serving: list[WorkerStatus]) -> int:
    return sum(worker.queues is None or queue in worker.queues for worker in serving)


def _queues(
    ages: QueueAges, leases: _Leases, serving: list[WorkerStatus], health: Health
) -> Iterator[QueueStatus]:
    counts = {(q, state): _count(q, state, n) for q, state, n in reports.counts(MAX_COUNTED + 1)}
    dead, deaths = reports.open_letters(MAX_LETTERS), reports.deaths_last_hour(MAX_LETTERS)
    running, expired = Counter[str](), Counter[str]()
    for queue, _, held, expired_count in leases:
        running[queue] += held
        expired[queue] += expired_count
    names = {*(queue for queue, _ in counts), *ages.waits, *ages.paused, *running}
    waiting = wait_reports.count_waiting(MAX_COUNTED + 1)
    names |= {*waiting, *dead, *deaths, *reports.recent_queues()}
    names |= {queue for worker in serving for queue in worker.queues or ()}
    unhealthy = {problem.queue for problem in health.problems}
    for name in names:
        wait = ages.waits.get(name)
        has_jobs = (name, "ready") in counts
        due = count_due(name, ages.limits, MAX_COUNTED + 1) if has_jobs else DueJobs()
        ready = _plus(counts.get((name, "ready"), Count()), due.to_ready, due.exact_scheduled)
        blocked = _plus(_count(name, "blocked", due.blocked), due.to_blocked, due.exact_scheduled)
        not_ready = due.with_room + expired[name] + ages.next_in_lines[name]
        lack_thread = _plus(ready, not_ready, due.exact_with_room)
        if to_wake := ages.wake_ups.by_queue[name]:
            lack_thread = _plus(lack_thread, to_wake, ages.wake_ups.exact)
        yield QueueStatus(
            name=name,
            age=wait.age if wait else None,
            oldest_job_id=wait.job.id if wait else None,
            max_age=limit_for(conf.config().max_age, name),
            ready=ready,
            scheduled=counts.get((name, "scheduled"), Count()),
            blocked=blocked,
            running=running[name],
            expired=expired[name],
            dead=_letters(dead, name),
            dead_last_hour=_letters(deaths, name),
            workers=_count_workers(name, serving),
            paused_at=ages.paused.get(name),
            healthy=name not in unhealthy,
            due=Count() if name in ages.paused else lack_thread,
            unpromoted=_plus(Count(), due.to_ready + due.to_blocked, due.exact_scheduled),
            waiting=_count(name, "waiting", waiting.get(name, 0)),
        )


def _count(queue: str, state: str, counted: int) -> Count:
    if counted <= MAX_COUNTED:
        return Count(counted)
    if (estimate := reports.estimate(queue, state)) > MAX_COUNTED:
        return Count(int(float(f"{estimate:.2g}")), "estimate")
    return Count(MAX_COUNTED, "at_least")


def _plus(count: Count, more: int, exact: bool) -> Count:
    kind = "at_least" if count.kind == "exact" and not exact else count.kind
    return Count(count.value + more, kind)


def _letters(by_queue: dict[str, int], queue: str) -> Count:
    capped = sum(by_queue.values()) >= MAX_LETTERS
    return Count(by_queue.get(queue, 0), "at_least" if capped else "exact")


def jobs_by_worker(leases: _Leases) -> Counter[str]:
    """How many jobs each worker has leased, including those whose leases have expired."""
    counts = Counter[str]()
    for _queue, worker, held, expired in leases:
        counts[worker] += held + expired
    return counts


def _workers(now: datetime, leases: _Leases) -> Iterator[WorkerStatus]:
    leased = jobs_by_worker(leases)
    silent = Q(stopped_at=None, expires_at__gt=now - timedelta(hours=1))
    rows = Worker.objects.filter(Q(expires_at__gt=now) | silent).defer("handlers", "schedules")
    for row in sorted(rows, key=lambda row: (row.expires_at <= now, row.name)):
        yield WorkerStatus(
            id=row.pk,
            name=row.name,
            host=row.host,
            pid=row.pid,
            version=row.version,
            queues=None if row.queues is None else tuple(row.queues),
            threads=row.threads,
            async_slots=row.async_slots,
            grace=row.grace,
            jobs=leased[row.name],
            started_at=row.started_at,
            heartbeat_at=row.heartbeat_at,
            live=row.expires_at > now,
            stopping=row.expires_at > now and row.stopping_at is not None,
        )


def _running(now: datetime) -> Iterator[LeasedJob]:
    leased = Job.objects.filter(state="leased", leased_until__gte=now)
    rows = leased.order_by(IsNull(F("progress_done"), True), "started_at", "id").values_list(
        "id", "name", "queue", "leased_by", "attempts", "started_at",
        "progress_done", "progress_total",
    )  # fmt: skip
    for job_id, name, queue, worker, attempt, started_at, done, total in rows[:MAX_RUNNING]:
        seconds = max((now - (started_at or now)).total_seconds(), 0.0)
        yield LeasedJob(job_id, name, queue, worker, attempt, seconds, done, total)

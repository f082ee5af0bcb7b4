"""The contents of a snapshot. Durations are in seconds, and datetimes are aware."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from django.utils.translation import gettext as _

from django_leasejobs.values.durations import describe

from .health_report import Health


@dataclass(frozen=True, slots=True)
class Count:
    """A count. A very large one is a lower bound or an estimate, and `str` shows which."""

    value: int = 0
    kind: Literal["exact", "at_least", "estimate"] = "exact"

    def __str__(self) -> str:
        template = {"exact": "{:,}", "at_least": "{:,}+", "estimate": "~{:,}"}[self.kind]
        return template.format(self.value)

    def __bool__(self) -> bool:
        return self.value > 0


@dataclass(frozen=True, slots=True)
class QueueStatus:
    name: str
    # How long its oldest due job has waited. None when there is none, or the queue is paused.
    age: float | None
    oldest_job_id: int | None
    max_age: float | None
    # A scheduled job whose time has come counts as ready or blocked, as a worker will make it.
    ready: Count
    scheduled: Count
    blocked: Count
    running: int
    # Expired leases that no worker has taken over yet.
    expired: int
    # The open dead letters, and all dead letters written in the last hour.
    dead: Count
    dead_last_hour: Count
    # How many live workers serve the queue, without those that are stopping.
    workers: int
    paused_at: datetime | None
    # False when a check fails for this queue.
    healthy: bool
    # The jobs that lack only a thread, in any state. A paused queue has none.
    due: Count = Count()
    # How many of the ready and blocked jobs are still stored as scheduled.
    unpromoted: Count = Count()
    # Workflows that wait for an event or for their children.
    waiting: Count = Count()

    @property
    def paused(self) -> bool:
        return self.paused_at is not None


@dataclass(frozen=True, slots=True)
class WorkerStatus:
    """A live worker, or one whose heartbeat ended in the last hour without a clean stop."""

    id: int
    name: str
    host: str
    pid: int
    version: str
    # None when it serves all queues.
    queues: tuple[str, ...] | None
    threads: int
    grace: float
    # How many jobs it has leased.
    jobs: int
    started_at: datetime
    heartbeat_at: datetime
    # Whether its heartbeat is current. In its shutdown grace it is also `stopping`.
    live: bool
    stopping: bool = False
    # Its room for async jobs, beside its threads. None when async jobs use the threads.
    async_slots: int | None = None


@dataclass(frozen=True, slots=True)
class ScheduleStatus:
    """A schedule that is neither paused nor retired."""

    id: int
    name: str
    queue: str
    next_run_at: datetime | None
    # Seconds since an unfired occurrence was due, or since its jobs began to die. Otherwise 0.
    lateness: float
    late_after: float
    # The latest dead job, if dead jobs are the cause of the lateness.
    dead_job_id: int | None
    # Why the schedule cannot create a job, if a worker has found an error.
    error: str = ""

    @property
    def overdue(self) -> bool:
        return self.lateness > self.late_after


@dataclass(frozen=True, slots=True)
class LeasedJob:
    id: int
    name: str
    queue: str
    worker: str
    attempt: int
    seconds: float
    progress_done: int | None
    progress_total: int | None

    @property
    def percent(self) -> int | None:
        if self.progress_done is None or not self.progress_total:
            return None
        return max(0, min(100, 100 * self.progress_done // self.progress_total))


@dataclass(frozen=True, slots=True)
class OldTransaction:
    """What keeps vacuum from freeing the rows of finished jobs. `str` says how to fix it."""

    kind: Literal["session", "prepared", "slot"]
    # A session's application_name, a prepared transaction's identifier, or a slot's name.
    name: str
    pid: int | None
    user: str | None
    state: str | None
    seconds: float | None
    # How many transactions have begun since this one.
    transactions: int

    def __str__(self) -> str:
        if self.kind == "slot":
            text = _("The replication slot “%(name)s” has held up vacuum for %(age)s.")
        elif self.kind == "prepared":
            text = _("The prepared transaction “%(name)s” has held up vacuum for %(age)s.")
        else:
            text = _(
                "A transaction in PostgreSQL process %(pid)s (%(who)s) has held up vacuum for "
                "%(age)s. End it, or run SELECT pg_terminate_backend(%(pid)s)."
            )
        age = _("%(count)s transactions") % {"count": f"{self.transactions:,}"}
        return text % {
            "name": self.name,
            "pid": self.pid,
            "who": ", ".join(filter(None, (self.user, self.name, self.state))),
            "age": age if self.seconds is None else describe(self.seconds),
        }


@dataclass(frozen=True, slots=True)
class Snapshot:
    taken_at: datetime
    health: Health
    # The queue with the oldest job comes first.
    queues: tuple[QueueStatus, ...]
    workers: tuple[WorkerStatus, ...]
    # The most overdue comes first. Of those on time, only the next thousand due are listed.
    schedules: tuple[ScheduleStatus, ...]
    # Up to a hundred jobs: first those that report progress, then the longest running.
    running: tuple[LeasedJob, ...]
    old_transaction: OldTransaction | None
    # The other queues that handlers, tasks or schedules name. They have no jobs.
    idle_queues: tuple[QueueStatus, ...] = ()

    @property
    def overdue_schedules(self) -> tuple[ScheduleStatus, ...]:
        return tuple(schedule for schedule in self.schedules if schedule.overdue)

    @property
    def live_workers(self) -> tuple[WorkerStatus, ...]:
        return tuple(worker for worker in self.workers if worker.live)

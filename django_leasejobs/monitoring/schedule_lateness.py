"""How late each schedule is. This works without any worker."""

from datetime import datetime

from django_leasejobs.core import registry
from django_leasejobs.core.options import Options
from django_leasejobs.core.selection import in_batches
from django_leasejobs.models import Schedule
from django_leasejobs.models.watched_jobs import watched_jobs

from .snapshot_types import ScheduleStatus

MOST_SCHEDULES = 1000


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
    return tuple(worst.values())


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

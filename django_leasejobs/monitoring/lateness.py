"""How late schedules are. It relies on no worker."""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import QuerySet

from django_leasejobs import registry
from django_leasejobs.models import Schedule
from django_leasejobs.options import Options

from .figures import ScheduleStatus

MOST_SCHEDULES = 1000


def lateness(now: datetime, *, punctual_too: bool = False) -> tuple[ScheduleStatus, ...]:
    """The schedules that are overdue or whose latest job is dead, the latest first.

    `punctual_too` adds those that are next due. Each of the three kinds is capped.
    """
    active = Schedule.objects.active().order_by("next_run_at")
    found = [
        *_statuses(active.overdue(now), now),
        *_statuses(active.failing().order_by("last_occurrence"), now, dead=True),
        *(_statuses(active, now) if punctual_too else ()),
    ]
    worst: dict[int, ScheduleStatus] = {}
    for status in sorted(found, key=lambda status: (-status.lateness, status.name)):
        worst.setdefault(status.id, status)
    return tuple(worst.values())


def _statuses(
    schedules: QuerySet[Schedule], now: datetime, *, dead: bool = False
) -> Iterator[ScheduleStatus]:
    for row in schedules.defer("args", "kwargs", "declaration")[:MOST_SCHEDULES]:
        due = (row.last_occurrence if dead else row.next_run_at) or now
        yield ScheduleStatus(
            id=row.pk,
            name=row.name,
            queue=row.queue or _queue_of(row.handler),
            next_run_at=row.next_run_at,
            lateness=max((now - due).total_seconds(), 0.0),
            late_after=row.late_after,
            dead_job_id=row.last_job_id if dead else None,
            error=row.error,
        )


def _queue_of(name: str) -> str:
    handler = registry.find_quietly(name)
    return (handler.options if handler else Options()).queue

"""How late schedules are. This works without any worker."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from django_leasejobs.core import registry
from django_leasejobs.core.call_secrets import call_secrets
from django_leasejobs.core.options import Options
from django_leasejobs.core.selection import in_batches
from django_leasejobs.db.time_limits import if_small
from django_leasejobs.models import Schedule
from django_leasejobs.models.watched_jobs import watched_jobs
from django_leasejobs.values.secret_names import MASK

from .snapshot_types import ScheduleStatus

MAX_SCHEDULES = 1000
# A probe does not load larger arguments. It masks the whole error instead.
_LARGEST_ARGUMENTS = 10_000


class _Deaths(NamedTuple):
    """A schedule's jobs have died since the occurrence `since`."""

    since: datetime
    latest_job_id: int


def lateness(now: datetime, *, include_on_time: bool = False) -> tuple[ScheduleStatus, ...]:
    """The schedules that are overdue or whose jobs die, with the most overdue first.

    `include_on_time` adds those that are due next. MAX_SCHEDULES limits each of the three groups.
    """
    active = Schedule.objects.active().defer("args", "kwargs", "declaration")
    by_due = active.order_by("next_run_at")
    unfired = [*by_due.overdue(now)[:MAX_SCHEDULES]]
    unfired += by_due[:MAX_SCHEDULES] if include_on_time else ()
    found = [_status(row, now) for row in unfired]
    if deaths := _deaths():
        found += [_status(row, now, deaths[row.pk]) for row in active.filter(pk__in=deaths)]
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


def _deaths() -> dict[int, _Deaths]:
    """The schedules whose jobs die, by id."""
    deaths: dict[int, _Deaths] = {}
    # Read in batches and stop early, to limit the cost when very many schedules are failing.
    for ids in in_batches(watched_jobs().dead().filter(schedule__next_run_at__isnull=False)):
        dying = watched_jobs().filter(pk__in=ids).dying().order_by("id")
        for schedule, due, job_id in dying.values_list("schedule", "occurrence", "job"):
            since = deaths[schedule].since if schedule in deaths else due
            deaths[schedule] = _Deaths(since, job_id)
        if len(deaths) >= MAX_SCHEDULES:
            break
    return deaths


def _status(row: Schedule, now: datetime, deaths: _Deaths | None = None) -> ScheduleStatus:
    handler = None if row.queue else registry.find_quietly(row.handler)
    return ScheduleStatus(
        id=row.pk,
        name=row.name,
        queue=row.queue or (handler.options if handler else Options()).queue,
        next_run_at=row.next_run_at,
        lateness=row.lateness(now, deaths.since if deaths else None),
        late_after=row.late_after,
        dead_job_id=deaths.latest_job_id if deaths else None,
        error=row.error,
    )

"""How late each schedule is. It relies on no worker."""

from datetime import datetime

from django_leasejobs.models import Schedule

from .figures import ScheduleStatus


def lateness(now: datetime) -> tuple[ScheduleStatus, ...]:
    rows = Schedule.objects.exclude(next_run_at=None).values_list("id", "name", "next_run_at")
    return tuple(
        ScheduleStatus(pk, name, "default", due, max((now - due).total_seconds(), 0), 300, None)
        for pk, name, due in rows
    )

"""`drain(advance=)`: moving stored time from one moment at which something is due to the next."""

from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Q, QuerySet

from django_leasejobs import conf
from django_leasejobs import schedules as declared
from django_leasejobs.core.options import MOST
from django_leasejobs.db import clock, database
from django_leasejobs.db.moved_time import moved_time
from django_leasejobs.execution.job_source import Capacity, FindOptions
from django_leasejobs.execution.limited_jobs import limit_requests
from django_leasejobs.models import Job, Schedule
from django_leasejobs.store import limits, poll, waiting_limits

_TICK = timedelta(microseconds=1)
_ANY_JOB = Capacity(jobs=1, prefetch=0, isolated=False, suspect=False)


def moments(span: timedelta, find_options: FindOptions, *, schedules: bool) -> Iterator[None]:
    """Yield at the present, at each later moment with work, and at the end of `span`.

    Time stands still between the moments, so the result does not depend on how fast the jobs run.
    """
    with moved_time.standing_still(clock()):
        if schedules:
            _start_schedules()
        while True:
            while schedules and declared.fire_due():
                pass
            yield
            if not span:
                return
            step = span
            if waits := [each for each in _waits(find_options) if each < span.total_seconds()]:
                step = max(timedelta(seconds=min(waits)) - moved_time.ticked(database()), _TICK)
            moved_time.advance(database(), step)
            span -= step


def _start_schedules() -> None:
    """Count each schedule's next run from the present.

    It was counted when the test database was migrated, perhaps days ago or by another clock.
    """
    declared.sync("")
    now = clock()
    stale = Q(next_run_at__lt=now) | Q(next_run_at__gt=now, last_occurrence=None)
    QuerySet(Schedule, using=conf.alias()).filter(stale).update(next_run_at=now + _TICK)


def _waits(find_options: FindOptions) -> list[float]:
    """In how many seconds each chore has work, and each rate has room."""
    work = poll.find_work()
    waits, now = list(work.chores.values()), clock()
    # The poll sees only the first scheduled job, which may be a debounced one that is held back.
    future = Job.objects.filter(state="scheduled", run_at__gt=now).order_by("run_at")
    waits += [
        (run_at - now).total_seconds() for run_at in future.values_list("run_at", flat=True)[:1]
    ]
    for queue in [queue for kind, queue in work.places if kind == "blocked"]:
        requests = limit_requests(waiting_limits.page(queue, "", MOST), _ANY_JOB, find_options)
        if rated := [request for request in requests if request.starts]:
            waits += limits.seconds_until_room(rated).values()
    # This drain ignores work that is still overdue, such as a schedule with `schedules=False`.
    return [seconds for seconds in waits if seconds > 0]

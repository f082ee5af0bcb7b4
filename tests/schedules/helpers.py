import json
from datetime import UTC, datetime, timedelta

from django_leasejobs import schedules
from django_leasejobs.models import Job, Schedule
from tests.testapp.jobs import basics

SECOND, MINUTE, HOUR, DAY = (timedelta(seconds=n) for n in (1, 60, 3600, 86400))
# Long past, so that backfill can reach it.
T0 = datetime(2021, 1, 4, tzinfo=UTC)


def make(name="s", *, since=None, handler=basics.noop, **fields):
    """A row. With `since`, it has been waiting for a worker since then."""
    fields = fields if "cron" in fields else {"every": 3600} | fields
    row = Schedule.objects.create(name=name, handler=handler, **fields)
    return change(row, next_run_at=since) if since else row


def change(row, **columns):
    Schedule.objects.filter(pk=row.pk).update(**columns)
    return fresh(row)


def fresh(row):
    return Schedule.objects.get(pk=row.pk)


def fire(now=None):
    while schedules.fire_due(now):
        pass


def fired(name="s"):
    """The occurrences of a schedule's jobs, in the order of their making."""
    metas = Job.objects.order_by("id").values_list("meta", flat=True)
    return [datetime.fromisoformat(m["occurrence"]) for m in metas if m["schedule"] == name]


def history(row):
    return list(row.history.order_by("id").values_list("outcome", "first_at", "last_at", "count"))


def finish_jobs():
    Job.objects.update(state="done", finished_at=T0)


def release(**declared):
    """Options for a worker whose code declares these schedules."""
    return {
        "settings": {"LEASEJOBS": {"IMPORTS": ["tests.schedules.release"]}},
        "env": {"LEASEJOBS_TEST_SCHEDULES": json.dumps(declared)},
    }

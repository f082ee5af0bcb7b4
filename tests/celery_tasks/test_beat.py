"""`beat_schedule` as schedules."""

from datetime import UTC, datetime, timedelta
from itertools import count
from zoneinfo import ZoneInfo

import pytest
from celery import Task
from celery.beat import BeatLazyFunc
from celery.schedules import crontab, schedule
from django.core import checks

from django_leasejobs import schedules
from django_leasejobs.celery.beat.times import cron_of
from django_leasejobs.models import Job, Schedule
from django_leasejobs.schedules import actions
from django_leasejobs.schedules.timing import Timing
from django_leasejobs.testing import drain
from tests.testapp.celery_app import app, calls, echo

HOUR = timedelta(hours=1)


@pytest.fixture
def declare(configure):
    """Give the app one entry, and return its row."""

    def declare(name="Say hello", **entry):
        configure(beat_schedule={name: {"task": "shop.echo", "schedule": HOUR} | entry})
        schedules.sync("")
        return Schedule.objects.filter(declared=True, handler__regex="^(shop|leasejobs)").first()

    return declare


def fire():
    Schedule.objects.exclude(handler__regex="^(shop|leasejobs)").update(next_run_at=None)
    return drain(advance=HOUR)


@pytest.mark.parametrize(
    "fields",
    [
        {"minute": "*/15"},
        {"minute": 0, "hour": 8, "day_of_month": "1-7", "day_of_week": "mon"},
        {"minute": 0, "hour": 0, "day_of_month": 13, "day_of_week": "friday"},
        {"minute": [5, 6, 7, 30], "hour": "22-2", "day_of_week": "fri-sun"},
        {"minute": 0, "hour": "*/3,8-17", "day_of_month": "2-30/2"},
        {"minute": 0, "hour": 0, "day_of_month": "*/10", "month_of_year": "*/3"},
    ],
)
def test_a_crontab_has_the_times_that_celery_reads_in_it(fields):
    theirs, start = crontab(**fields, app=app), datetime(2027, 1, 1, tzinfo=UTC)
    expected = []
    for day in (start + timedelta(days=days) for days in range(400)):
        if (
            day.month in theirs.month_of_year
            and day.day in theirs.day_of_month
            and day.isoweekday() % 7 in theirs.day_of_week
        ):
            hours, minutes = sorted(theirs.hour), sorted(theirs.minute)
            expected += [day.replace(hour=h, minute=m) for h in hours for m in minutes]
    expected = expected[:300]
    assert expected
    assert list(Timing(cron_of(theirs), None, "UTC").between(start, expected[-1])) == expected


def test_an_entry_runs_its_task_under_its_own_name(declare):
    options = {"queue": "reports", "priority": 3, "expires": 600, "headers": {"tenant": "ann"}}
    names = ["headers", "id"]
    row = declare("Tell of the request", task="shop.request_of", args=names, options=options)
    assert (row.name, row.every) == ("Tell of the request", 3600)
    assert fire() == 1
    job = Job.objects.get()
    assert (job.name, job.queue, job.priority) == ("shop.request_of", "reports", 3)
    assert job.expires_at - job.run_at == pytest.approx(HOUR / 6, abs=timedelta(seconds=5))
    assert job.result == [{"tenant": "ann", "celery_beat_task": True}, job.task_id]


def test_a_crontab_is_in_the_apps_time_zone_and_a_route_holds(declare, monkeypatch):
    monkeypatch.setitem(vars(app), "timezone", ZoneInfo("Asia/Tokyo"))
    row = declare(task="shop.routed", schedule=crontab(30, 2))
    assert (row.cron, row.timezone, row.queue) == ("30 2 * * *", "Asia/Tokyo", "mail")


def test_add_periodic_task_names_an_entry_by_its_call_however_long(configure):
    configure(beat_schedule={})
    app.add_periodic_task(schedule(HOUR), echo.s("short, and sweet"))
    app.add_periodic_task(3600, echo.s("é" * 200 + "1"))
    app.add_periodic_task(3600, echo.s("é" * 200 + "2"))
    schedules.sync("")
    assert Schedule.objects.filter(name="shop.echo('short, and sweet')").exists()
    fire()
    assert sorted(value[-1] for value in calls) == ["1", "2", "t"]


def test_what_beat_works_out_at_each_occurrence_still_is(declare):
    options = {"link": echo.si("linked"), "countdown": 0.001}
    declare(args=[BeatLazyFunc(next, count(1))], options=options)
    fire()
    fire()
    drain(now=1)
    assert calls == [1, "linked", 2, "linked"]


def test_a_base_class_that_overrides_apply_async_is_asked(declare, monkeypatch):
    def apply_async(self, args, kwargs, **options):
        return Task.apply_async(self, [args[0].upper()], kwargs, **options)

    monkeypatch.setattr(type(app.tasks["shop.echo"]), "apply_async", apply_async)
    declare(args=["hello"])
    fire()
    assert calls == ["HELLO"]


@pytest.mark.parametrize("serializer", ["json", "pickle"])
def test_another_backends_old_results_are_deleted_daily(configure, monkeypatch, serializer):
    monkeypatch.setattr(app.backend, "supports_autoexpire", False)
    monkeypatch.setattr(app.backend, "cleanup", lambda: calls.append("cleanup"))
    monkeypatch.setattr(app.tasks["celery.backend_cleanup"], "serializer", serializer)
    configure(result_backend="django-db", beat_schedule={})
    schedules.sync("")
    row = Schedule.objects.get(name="celery.backend_cleanup")
    actions.run_now(row)
    drain(schedules=False)
    assert (row.cron, calls) == ("0 4 * * *", ["cleanup"])


def test_a_change_of_an_option_alone_reaches_the_row(declare):
    declare(args=[1], options={"expires": 60})
    assert declare(args=[1], options={"expires": 90}).meta["expires"] == 90


class Irregular(schedule):
    pass


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"task": "shop.ecko"}, "Did you mean 'shop.echo'?"),
        ({"args": [1, 2]}, "too many positional arguments"),
        ({"args": "hello"}, "args must be a list or a tuple"),
        ({"arg": [1]}, "Did you mean 'args'?"),
        ({"args": [1], "schedule": 0.5}, "every must be"),
        ({"args": [1], "schedule": Irregular(60)}, "has the class Irregular"),
    ],
)
def test_an_entry_that_cannot_be_kept_is_reported_by_the_checks(declare, entry, cause):
    assert declare(**entry) is None
    [warning] = [each for each in checks.run_checks(tags=["leasejobs"]) if "W076" in each.id]
    assert "'Say hello' will not run" in warning.msg
    assert cause in warning.msg


def test_no_entry_is_declared_with_another_broker_or_with_beat_off(declare, configure, settings):
    configure(broker_url="memory://")
    assert declare(args=[1]) is None
    configure(broker_url="leasejobs://")
    settings.LEASEJOBS = settings.LEASEJOBS | {"CELERY_BEAT": False}
    assert declare(args=[1]) is None


def test_tasks_that_cannot_be_loaded_do_not_stop_a_migration(settings):
    settings.LEASEJOBS = {"CELERY_APP": "tests.testapp.gone.app"}
    schedules.sync("")
    [warning] = [each for each in checks.run_checks(tags=["leasejobs"]) if "W075" in each.id]
    assert "tests.testapp.gone" in warning.msg

"""Every zone works wherever one is given, and a likely misreading of cron gets a warning."""

from datetime import UTC, datetime, timedelta, timezone
from importlib.resources import files
from zoneinfo import ZoneInfo, available_timezones

import pytest
from django.core import checks
from django.utils.timezone import get_fixed_timezone

from django_leasejobs import schedule, schedules
from django_leasejobs.cron import get_zone, next_occurrence, warning_about
from django_leasejobs.models import Job, Schedule
from django_leasejobs.schedules import declarations, sync_rows
from django_leasejobs.testing import drain
from tests.schedules.helpers import DAY, T0, fire, fresh, make
from tests.support.console import ROOT, operator, words
from tests.testapp.jobs import basics, recurring

pytestmark = pytest.mark.django_db

JULY = datetime(2021, 7, 1, tzinfo=UTC)
FORM = {"name": "typed", "handler": basics.noop.name, "catch_up": "latest", "overlap": "allow"}
# Each zone, the name that is stored for it, and its offset in July in minutes.
ZONES = [
    ("EST", "EST", -300),
    (ZoneInfo("MST"), "MST", -420),
    ("CET", "CET", 120),
    ("Etc/GMT+5", "Etc/GMT+5", -300),
    ("posix/Europe/Berlin", "Europe/Berlin", 120),
    (UTC, "UTC", 0),
    (get_fixed_timezone(0), "UTC", 0),
    (get_fixed_timezone(-300), "Etc/GMT+5", -300),
    (get_fixed_timezone(330), "UTC+05:30", 330),
    (timezone(timedelta(hours=1), "CET"), "Etc/GMT-1", 60),
    (timezone(timedelta(hours=-13)), "UTC-13:00", -780),
    ("-0330", "UTC-03:30", -210),
    ("utc+05:45", "UTC+05:45", 345),
]


@pytest.fixture(autouse=True)
def _no_declarations(monkeypatch):
    monkeypatch.setattr(declarations, "_declared", {})
    monkeypatch.setattr(sync_rows, "_started", set())


@pytest.mark.parametrize(("zone", "name", "minutes"), ZONES, ids=str)
def test_a_zone_works_in_code_in_a_row_and_in_a_handler(zone, name, minutes):
    nine = datetime(2021, 7, 1, 9, tzinfo=timezone(timedelta(minutes=minutes)))
    assert next_occurrence("0 9 * * *", zone, JULY) == nine
    row = make(since=JULY, handler=recurring.report, args=[1], cron="0 9 1 * *", timezone=zone)
    fire(JULY + DAY)
    drain()
    assert Job.objects.get().result[2].isoformat() == nine.isoformat()

    schedule("declared", basics.noop, cron="0 9 * * *", timezone=zone)
    schedules.sync("")
    assert [stored.timezone for stored in Schedule.objects.all()] == [name, name]
    Schedule.objects.filter(pk=row.pk).update(timezone=zone)
    assert str(get_zone(fresh(row).timezone)) == name
    row.timezone = zone
    Schedule.objects.bulk_update([row], ["timezone"])
    assert str(get_zone(fresh(row).timezone)) == name


def test_every_listed_zone_is_itself():
    assert {name for name in available_timezones() if str(get_zone(name)) != name} == set()


def test_a_zone_without_a_name_gives_occurrences_but_cannot_be_stored():
    with files("tzdata").joinpath("zoneinfo/Europe/Berlin").open("rb") as file:
        zone = ZoneInfo.from_file(file)
    assert next_occurrence("0 9 * * *", zone, JULY) == JULY.replace(hour=7)
    with pytest.raises(ValueError, match="neither a name nor a fixed offset"):
        schedule("s", basics.noop, every=60, timezone=zone)


def test_the_projects_zone_may_be_est(settings):
    settings.TIME_ZONE = "EST"
    schedule("s", basics.noop, every=60)
    assert checks.run_checks(tags=["leasejobs"]) == []
    assert make(cron="0 9 * * *").next_run_at.astimezone(UTC).hour == 14


def test_a_job_at_an_offset_names_a_zone_that_older_workers_can_load():
    make(since=T0, cron="0 9 * * *", timezone="+05:30")
    fire(T0 + DAY)
    meta = Job.objects.get().meta
    assert (meta["zone"], meta["occurrence"]) == ("UTC", "2021-01-04T03:30:00+00:00")


@pytest.mark.parametrize(
    ("cron", "advice"),
    [
        ("0 8 1-7 * 1", "'0 8 * * mon#1'"),
        ("0 8 1,2,3,4,5,6,7 3 MON", "'0 8 * 3 mon#1'"),
        ("0 8 8-14 * tue,thu", "'0 8 * * tue#2,thu#2'"),
        ("0 8 1-7,15-21 * 7", "'0 8 * * sun#1,sun#3'"),
        ("0 8 25-31 * fri", "'0 8 * * fri#L'"),
        ("0 8 1-31 * mon", "'0 8 * * mon'"),
        ("0 8 1-7 * 0-6", "'0 8 1-7 * *'"),
        ("0 8 2-8 * tue", "such as mon#1"),
    ],
)
def test_the_first_monday_idiom_gets_a_warning_with_the_form_that_means_it(cron, advice):
    schedule("s", basics.noop, cron=cron)
    [warning] = checks.run_checks(tags=["leasejobs"])
    assert (warning.id, warning.level) == ("leasejobs.W040", checks.WARNING)
    assert advice in warning.msg


@pytest.mark.parametrize("cron", ["0 8 * * mon#1", "0 0 1,15 * fri", "0 8 1-7 * */7", "", "bad"])
def test_other_expressions_get_no_warning(cron):
    assert warning_about(cron) is None


def test_the_admin_takes_an_offset_and_warns_of_the_idiom():
    client, typed = operator(), {"cron": "0 8 1-7 * 1", "timezone": "+0530"}
    page = words(client.post(f"{ROOT}schedule/add/", FORM | typed, follow=True))
    assert page.count("08:00:00 UTC+05:30") == 5
    assert "0 8 * * mon#1" in page
    assert "either day field is enough" in words(client.get(f"{ROOT}schedule/"))

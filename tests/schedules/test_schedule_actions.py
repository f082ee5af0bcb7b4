"""Pause, resume, run now and backfill."""

from zoneinfo import ZoneInfo

import pytest

from django_leasejobs.db import clock
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Job, Schedule
from django_leasejobs.schedules.actions import backfill, pause, resume, run_now, upcoming
from tests.schedules.helpers import DAY, HOUR, T0, change, fire, fired, fresh, history, make

pytestmark = pytest.mark.django_db


def test_resuming_does_not_fire_the_paused_span_but_records_it():
    row = make(cron="@yearly", since=T0, catch_up="all")
    assert (pause(row), pause(row)) == (1, 0)
    fire(clock() + 800 * DAY)
    assert (resume(Schedule.objects.all()), resume(row)) == (1, 0)
    fire()
    this_year = T0.replace(clock().year, 1, 1)
    assert fired() == []
    assert history(row) == [("paused", T0.replace(2022, 1, 1), this_year, this_year.year - 2021)]
    assert fresh(row).next_run_at == this_year.replace(this_year.year + 1)
    assert backfill(row, T0, clock()) == this_year.year - 2021


def test_a_broken_schedule_can_be_paused_and_resumed():
    row = change(make(), cron="nonsense", every=None)
    assert (pause([row]), resume([row]), upcoming(row)) == (1, 1, [])
    fire()
    assert "nonsense" in fresh(row).error


def test_run_now_adds_a_job_and_leaves_the_times_alone():
    row, paused = make(), make("paused")
    pause(paused)
    before = clock()
    assert run_now(Schedule.objects.all()) == 2
    assert before <= fired()[0] == fired("paused")[0] <= clock()
    assert (fresh(row).next_run_at, fresh(paused).paused) == (row.next_run_at, True)
    assert fresh(row).last_job.meta["schedule"] == "s"
    fire(row.next_run_at)
    assert fired()[1:] == [row.next_run_at]


def test_run_now_names_a_broken_schedule_and_adds_nothing():
    make()
    change(make("bad"), handler="gone")
    with pytest.raises(InvalidOption, match="'bad' cannot fire: No handler"):
        run_now(Schedule.objects.all())
    assert not Job.objects.exists()


def test_backfill_adds_only_what_never_had_a_job_even_after_pruning():
    row = make(since=T0)
    for hours in (0, 1, 4):
        fire(T0 + hours * HOUR)
    Job.objects.all().delete()
    assert backfill(row, T0 - HOUR, T0 + 4 * HOUR) == 3
    assert backfill(row, T0 - 2 * HOUR, T0 + 4 * HOUR) == 1
    assert fired() == [T0 + hours * HOUR for hours in (-1, 2, 3, -2)]
    assert fresh(row).last_occurrence == T0 + 4 * HOUR


@pytest.mark.parametrize("catch_up", ["all", "latest"])
def test_workers_do_not_fire_what_was_backfilled_while_they_were_away(catch_up):
    row = make(since=T0, catch_up=catch_up)
    backfill(row, T0 + HOUR, T0 + 2 * HOUR)
    fire(T0 + 2 * HOUR)
    assert fired() == [T0 + HOUR, T0 + 2 * HOUR, *([T0] if catch_up == "all" else [])]
    assert fresh(row).next_run_at == T0 + 3 * HOUR


def test_backfill_knows_which_occurrences_had_a_job_under_former_times():
    row = make(cron="0 */2 * * *", since=T0, catch_up="all")
    fire(T0 + 4 * HOUR)
    row.cron = "@hourly"
    row.save()
    assert backfill(row, T0, T0 + 4 * HOUR) == 2
    assert fired()[3:] == [T0 + HOUR, T0 + 3 * HOUR]


def test_backfill_stops_at_the_present():
    row, now = make(), clock()
    assert backfill(row, now + HOUR, now + DAY) == 0
    assert backfill(row, now - 2 * HOUR, now + 9999 * DAY) >= 2
    assert max(fired()) <= clock()


@pytest.mark.parametrize(
    ("start", "end", "text"),
    [
        (T0, T0 - HOUR, "must not be after"),
        (T0.replace(tzinfo=None), T0, "start is naive"),
        (T0, "2021-02-01", "end must be a datetime"),
        (T0, T0 + 365 * DAY, "at most 10,000 occurrences. End this one at 2021-01-04 02:46:39"),
    ],
)
def test_a_bad_range_is_refused(start, end, text):
    with pytest.raises(InvalidOption, match=text):
        backfill(make(every=1), start, end)
    assert not Job.objects.exists()


def test_upcoming_occurrences_are_in_the_schedules_zone():
    row = make(cron="0 9 * * *", timezone="Asia/Tokyo")
    moments = upcoming(row, 3)
    assert moments == [row.next_run_at + n * DAY for n in range(3)]
    assert {(moment.hour, moment.tzinfo) for moment in moments} == {(9, ZoneInfo("Asia/Tokyo"))}

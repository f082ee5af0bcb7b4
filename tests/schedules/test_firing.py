"""Firing rows, with the present given by the test."""

from datetime import UTC, date, datetime

import pytest
from django.db import connection
from django.db.models import F

from django_leasejobs import schedules, signals
from django_leasejobs.db import clock, database
from django_leasejobs.models import Job, Occurrence, Schedule
from django_leasejobs.schedules import actions
from django_leasejobs.schedules import fire as firing
from django_leasejobs.schedules import history as records
from django_leasejobs.store import poll, workers
from django_leasejobs.store import schedules as store
from django_leasejobs.testing import drain
from tests.schedules.helpers import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    T0,
    change,
    finish_jobs,
    fire,
    fired,
    fresh,
    history,
    make,
)  # fmt: skip
from tests.testapp.jobs import basics, recurring

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _batches_that_do_not_depend_on_speed(monkeypatch):
    monkeypatch.setattr(firing, "_MAX_SECONDS", 600)
    monkeypatch.setattr(firing, "_left_at", {})


def test_a_job_gets_its_arguments_and_its_occurrence_in_the_schedules_zone():
    row = make(
        handler=recurring.report, cron="30 0 1 * *", timezone="Pacific/Auckland",
        args=[4], kwargs={"since": date(2027, 1, 1)},
    )  # fmt: skip
    assert drain(now=row.next_run_at - SECOND) == 0
    assert drain(now=row.next_run_at) == 1
    account, since, occurrence = fresh(row).last_job.result
    assert (account, since, occurrence) == (4, date(2027, 1, 1), row.next_run_at)
    assert (f"{occurrence:%d %H:%M}", occurrence.tzinfo.key) == ("01 00:30", "Pacific/Auckland")
    assert fresh(row).last_occurrence == row.next_run_at


def test_a_fixed_time_fires_once_when_clocks_go_back():
    night = datetime(2021, 10, 31, tzinfo=UTC)
    make(cron="30 2 * * *", timezone="Europe/Berlin", since=night)
    for step in range(8):
        fire(night + step * 30 * MINUTE)
    assert fired() == [night + 30 * MINUTE]


def test_an_occurrence_does_not_fire_again_after_its_job_was_pruned():
    row = make(since=T0, catch_up="all")
    fire(T0 + 2 * HOUR)
    Job.objects.all().delete()
    change(row, next_run_at=T0 - HOUR)
    fire(T0 + 3 * HOUR)
    assert fired() == [T0 - HOUR, T0 + 3 * HOUR]
    assert Schedule.objects.get().next_run_at == T0 + 4 * HOUR


def test_the_job_and_the_advance_commit_together(monkeypatch):
    row = make(since=T0)
    monkeypatch.setattr(store, "advance", lambda *args: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fire(T0)
    assert (fired(), history(row), fresh(row).next_run_at) == ([], [], T0)


def test_each_schedule_of_a_batch_points_at_its_own_job():
    for n in range(12):
        handler = basics.echo if n % 3 else basics.noop
        make(f"s{n}", handler=handler, args=[n], since=T0 - n * HOUR, catch_up="all")
    fire(T0)
    for row in Schedule.objects.select_related("last_job"):
        assert row.last_job.args == row.args
        assert row.last_job.meta["occurrence"] == T0.isoformat()
        assert row.history.get().job == row.last_job


def test_skipped_occurrences_leave_a_record_and_an_unbroken_run_only_one():
    row = make(since=T0)
    for hours in (0, 1, 2, 6, 7):
        fire(T0 + hours * HOUR)
    assert history(row) == [
        ("fired", T0, T0 + 2 * HOUR, 3),
        ("missed", T0 + 3 * HOUR, T0 + 5 * HOUR, 3),
        ("fired", T0 + 6 * HOUR, T0 + 7 * HOUR, 2),
    ]


def test_overlap_skip_waits_for_every_unfinished_job_of_the_schedule():
    row = make(since=T0, overlap="skip")
    fire(T0)
    fire(T0 + HOUR)
    actions.run_now(row)
    Job.objects.filter(pk=fresh(row).last_job_id).update(state="done", finished_at=T0)
    fire(T0 + 2 * HOUR)
    finish_jobs()
    fire(T0 + 3 * HOUR)
    Job.objects.all().delete()
    fire(T0 + 4 * HOUR)
    outcomes = [(outcome, count) for outcome, _, _, count in history(row)]
    assert outcomes == [("fired", 1), ("overlap", 1), ("manual", 1), ("overlap", 1), ("fired", 2)]


def test_a_year_of_catching_up_is_bounded_and_leaves_room_for_others():
    row = make(every=1, catch_up="all", since=T0)
    make("other", since=(now := T0 + 365 * DAY))
    schedules.fire_due(now)
    assert (len(fired()), fired("other")) == (500, [now])
    fire(now)
    assert fired() == [now - n * SECOND for n in reversed(range(10_000))]
    assert [record[::3] for record in history(row)] == [("missed", 31_526_001), ("fired", 10_000)]


def test_large_arguments_make_batches_smaller():
    for n in range(12):
        make(f"s{n}", args=["x" * 1_000_000], since=T0)
    assert [schedules.fire_due(T0) for _ in range(3)] == [9, 3, 0]


def test_records_stay_bounded_and_backfill_refuses_what_they_forgot(monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORDS", 8)
    row = make(since=T0)
    for step in range(20):
        fire(T0 + 2 * step * HOUR)
        assert Occurrence.objects.count() <= 8
    assert history(row)[0][:2] == ("forgotten", T0)
    with pytest.raises(ValueError, match="no longer on record"):
        actions.backfill(row, T0, T0 + 38 * HOUR)
    assert actions.backfill(row, T0 + 36 * HOUR, T0 + 38 * HOUR) == 1
    assert len(fired()) == len(set(fired())) == 21


def test_a_handlers_key_does_not_swallow_occurrences():
    waiting = basics.keyed.enqueue(4)
    make(handler=basics.keyed, args=[4], since=T0, catch_up="all")
    fire(T0 + HOUR)
    assert list(Job.objects.exclude(pk=waiting.pk).values_list("key", flat=True)) == [None, None]


def test_jobs_take_the_handlers_limit_and_the_variants_queue_and_priority():
    make(handler=recurring.limited.using(queue="slow", priority=-3), args=["acme"], since=T0)
    fire(T0)
    job = Job.objects.get()
    assert (job.queue, job.priority, job.state) == ("slow", -3, "blocked")
    assert job.limit_key == f"{recurring.limited.name} acme"


def test_receivers_hear_of_scheduled_jobs(django_capture_on_commit_callbacks):
    heard = []

    def receiver(**kwargs):
        heard.append(kwargs)

    signals.job_enqueued.connect(receiver)
    make(since=T0, catch_up="all")
    try:
        with django_capture_on_commit_callbacks(execute=True):
            fire(T0 + HOUR)
    finally:
        signals.job_enqueued.disconnect(receiver)
    assert len(heard) == 2


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        ({"handler": "gone.handler"}, "No handler is named 'gone.handler'"),
        ({"handler": "os.system"}, "No handler is named"),
        ({"kwargs": {"acount": 1}}, "Did you mean 'account'?"),
        ({"args": {"a": 1}}, "args must be a list"),
        ({"args": F("name")}, "Expecting value"),
        ({"args": ["unreadable"]}, "no_such_table"),
        ({"cron": "0 0 30 2 *", "every": None}, "day 30 never occurs"),
        ({"cron": "* * * * *"}, "not both"),
        ({"every": 0}, "every must be between 1"),
        ({"timezone": "Mars/Olympus"}, "unknown"),
        ({"catch_up": "some"}, "catch_up must be"),
        ({"priority": 500}, "priority must be"),
    ],
)
def test_a_broken_schedule_shows_its_error_stops_no_other_and_loses_nothing(damage, error, caplog):
    row = make(handler=recurring.limited, args=["acme"], since=T0, catch_up="all")
    sound = {field: getattr(row, field) for field in damage}
    change(row, **damage)
    make("other", since=T0)
    fire(T0)
    fire(T0 + HOUR)
    assert error in Schedule.objects.broken().get().error
    assert (fired(), fired("other")) == ([], [T0, T0 + HOUR])
    assert caplog.text.count("cannot fire") == 1
    assert Schedule.objects.overdue(T0 + HOUR).get() == row

    change(row, **sound)
    fire(T0 + HOUR + 5 * MINUTE)
    assert (fired(), fresh(row).error) == ([T0, T0 + HOUR], "")


def test_a_worker_steps_aside_once_before_it_calls_a_schedule_broken(monkeypatch):
    monkeypatch.setattr(firing, "_OTHERS_TRY_SECONDS", 600)
    for name in ("this", "other"):
        workers.heartbeat(workers.WorkerInfo(name, "h", 1, "1", None, "[]", "[]", 1, 1), 600)
    row = change(make(since=T0), handler="only.in.new.code")
    make("other", since=T0)
    fire(T0)
    fire(T0)
    assert (fresh(row).error, fresh(row).retry_at, fired("other")) == ("", None, [T0])
    for left in firing._left_at:
        firing._left_at[left] -= 600
    fire(T0)
    assert "only.in.new.code" in fresh(row).error


def test_workers_sleep_until_a_schedule_can_fire():
    assert poll.seconds_until("fire_schedules") is None
    actions.pause(make("paused", every=1))
    yearly = make("yearly", cron="@yearly")
    expected = (yearly.next_run_at - clock()).total_seconds()
    assert expected - 60 < poll.seconds_until("fire_schedules") <= expected
    change(make(since=T0), handler="gone")
    assert poll.seconds_until("fire_schedules") < 0
    fire()
    assert 240 < poll.seconds_until("fire_schedules") <= 300


def test_the_idle_probe_reads_one_index_entry():
    Schedule.objects.bulk_create(
        Schedule(name=f"s{n}", handler=basics.noop.name, every=60) for n in range(2000)
    )
    db = database()
    db.write("ANALYZE leasejobs_schedule")
    explain = "EXPLAIN" if connection.vendor == "postgresql" else "EXPLAIN QUERY PLAN"
    plan = str(db.read(f"{explain} {store.probe(db)}"))
    assert "leasejobs_schedule_due" in plan
    assert "Sort" not in plan
    assert "B-TREE" not in plan


def test_overdue_goes_by_each_schedules_own_late_after():
    now = clock()
    late = make("late", since=now - 2 * MINUTE, late_after=MINUTE)
    make("patient", since=now - 2 * MINUTE)
    actions.pause(make("paused", since=T0))
    assert list(Schedule.objects.overdue()) == list(Schedule.objects.overdue(now)) == [late]
    assert Schedule.objects.overdue(now + 4 * MINUTE).count() == 2


def test_a_schedule_is_failing_from_a_death_until_a_later_success():
    row = make(handler=basics.give_up)
    make("sound")
    drain(now=row.next_run_at, follow_retries=True)
    assert list(Schedule.objects.failing()) == [row]
    fire(row.next_run_at + HOUR)
    assert list(Schedule.objects.failing()) == [row]
    Job.objects.filter(state="ready").update(state="done", finished_at=T0)
    assert not Schedule.objects.failing()

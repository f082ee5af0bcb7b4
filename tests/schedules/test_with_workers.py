"""Schedules under real workers."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from django.db import connection

from django_leasejobs import schedules
from django_leasejobs.db import clock
from django_leasejobs.models import Job, Schedule, Worker
from django_leasejobs.schedules import actions
from django_leasejobs.store import schedules as store
from tests.schedules.helpers import (
    DAY,
    HOUR,
    SECOND,
    T0,
    fire,
    fired,
    fresh,
    history,
    make,
    release,
)
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics, recurring

EVERY_SECOND = {"every": 1, "catch_up": "all"}


def assert_each_second_once(moments):
    assert sorted(moments) == [min(moments) + n * SECOND for n in range(len(moments))]


def test_three_workers_one_killed_midway_fire_each_occurrence_exactly_once(workers, events):
    started = [workers.start("--lease=2", wait=False, **release(s=EVERY_SECOND)) for _ in range(3)]
    wait_for(lambda: Worker.objects.count() == 3)
    events.wait_for("tick", count=len(events.all("tick")) + 3)
    started[0].kill()
    events.wait_for("tick", count=len(events.all("tick")) + 4)
    actions.pause(row := Schedule.objects.get())
    wait_for(lambda: not Job.objects.exclude(state="done").exists())

    assert_each_second_once(moments := fired())
    assert history(row) == [("fired", moments[0], moments[-1], len(moments))]
    ran = {datetime.fromisoformat(event["occurrence"]) for event in events.all("tick")}
    assert ran == set(moments)
    for job in Job.objects.all():
        assert job.enqueued_at >= datetime.fromisoformat(job.meta["occurrence"])


def test_a_rolling_deploy_runs_nothing_twice_and_retires_what_was_removed(workers, events):
    old_code = release(s=EVERY_SECOND | {"args": ["old"]}, removed={"cron": "@yearly"})
    new_code = release(s=EVERY_SECOND | {"args": ["new"]}, added={"cron": "@yearly"})
    old = workers.start("--lease=2", **old_code)
    events.wait_for("tick", label="old")
    assert workers.manage("migrate", **new_code).wait() == 0
    assert Schedule.objects.get(name="s").args == ["new"]
    restarted = workers.start("--lease=2", **old_code)
    workers.start("--lease=2", **new_code)
    events.wait_for("tick", label="new", count=2)
    assert Schedule.objects.active().count() == 3

    for worker in (old, restarted):
        worker.signal(signal.SIGTERM)
    wait_for(lambda: Schedule.objects.get(name="removed").retired)
    assert {row.name for row in Schedule.objects.active()} == {"s", "added"}
    assert_each_second_once(fired())
    labels = [args[0] for args in Job.objects.order_by("id").values_list("args", flat=True)]
    assert labels == sorted(labels, reverse=True)


@pytest.mark.postgres  # On SQLite a frozen worker may hold the one write lock.
def test_a_worker_that_lacks_the_handler_leaves_the_schedule_to_one_that_has_it(workers, events):
    workers.start("--queues=default")
    new = workers.start(**release(s=EVERY_SECOND | {"new": True}))
    events.wait_for("tick", count=3)

    new.freeze()
    wait_for(lambda: "No handler is named 'recurring.new'" in Schedule.objects.get().error)
    new.thaw()
    wait_for(lambda: Schedule.objects.get().error == "")
    assert_each_second_once(fired())
    assert set(Job.objects.values_list("queue", flat=True)) == {"new"}


def test_jobs_are_claimed_while_a_schedule_catches_up(workers, events):
    workers.start()
    make(every=1, catch_up="all", since=clock() - 365 * DAY)
    backlog = Job.objects.order_by("id")
    wait_for(lambda: backlog.count() >= 10_000)
    wait_for(lambda: backlog.filter(started_at__isnull=False).exists())
    assert backlog.exclude(started_at=None)[0].started_at < backlog[9_999].enqueued_at


@pytest.mark.postgres
def test_a_new_row_wakes_a_sleeping_worker(workers, events):
    workers.start(settings={"LEASEJOBS": {"POLL": 600}})
    basics.mark.enqueue(1)
    events.wait_for("ran")
    make(handler=recurring.tick, every=1)
    events.wait_for("tick", count=2)


def test_a_worker_with_use_tz_off_fires_at_the_right_instant(workers, events):
    options = release(s={"every": 1}, local={"cron": "0 9 * * *"})
    options["settings"] |= {"USE_TZ": False, "TIME_ZONE": "Asia/Kathmandu"}
    before = clock()
    workers.start(**options)
    occurrence = datetime.fromisoformat(events.wait_for("tick", label="")["occurrence"])
    assert before < occurrence <= clock()
    assert occurrence.isoformat().endswith("+05:45")
    due = Schedule.objects.get(name="local").next_run_at
    assert f"{due.astimezone(ZoneInfo('Asia/Kathmandu')):%H:%M}" == "09:00"


def in_threads(*tasks):
    def run(task):
        try:
            return task()
        finally:
            connection.close()

    pool = ThreadPoolExecutor(len(tasks))
    futures = [pool.submit(run, task) for task in tasks]
    pool.shutdown(wait=False)
    return futures


@pytest.mark.postgres
def test_firing_and_backfilling_at_once_make_one_job_for_each_occurrence(transactional_db):
    rows = [make(f"s{n}", since=T0, catch_up="all") for n in range(20)]
    end = T0 + 59 * HOUR

    def backfill():
        for row in rows:
            actions.backfill(row, T0 + 20 * HOUR, end)

    def work():
        for hours in range(0, 60, 7):
            fire(T0 + hours * HOUR)

    for future in in_threads(backfill, backfill, work, work):
        future.result()
    fire(end)
    for row in rows:
        assert sorted(fired(row.name)) == [T0 + n * HOUR for n in range(60)]


@pytest.mark.postgres
def test_a_worker_that_freezes_while_firing_loses_its_locks(transactional_db, monkeypatch):
    row, frozen, thaw = make(since=T0), threading.Event(), threading.Event()
    advance = store.advance

    def freeze_once(*args):
        if not frozen.is_set():
            frozen.set()
            thaw.wait(60)
        advance(*args)

    monkeypatch.setattr(store, "advance", freeze_once)
    [stale] = in_threads(lambda: schedules.fire_due(T0))
    try:
        assert frozen.wait(60)
        wait_for(lambda: schedules.fire_due(T0), timeout=20)
    finally:
        thaw.set()
    assert stale.exception() is not None
    assert (fired(), fresh(row).next_run_at) == ([T0], T0 + HOUR)

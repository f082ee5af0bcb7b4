"""What only real processes show: hard time limits, deaths, and members that end at once."""

import os
import signal

import pytest
from celery import chord, group
from celery.exceptions import ChordError, TimeLimitExceeded, WorkerLostError

from django_leasejobs import actions
from django_leasejobs.models import DeadLetter, Job
from tests.support.waiting import TIMEOUT, wait_for
from tests.testapp import celery_app as shop
from tests.testapp.celery_app import add, app, total


def test_members_that_end_at_once_fire_each_chord_once(workers, events, celery_settings):
    """More threads than Celery has producers, each of which sends a nested canvas."""

    def nested(n):
        inner = [chord([add.s(1), add.s(2)], total.s()) for _ in range(2)]
        return add.s(n, 0) | group(inner) | total.s() | shop.reported.s()

    results = [nested(n).delay() for n in range(14)]
    workers.start("--concurrency=14", settings=celery_settings)
    expected = [4 * n + 6 for n in range(14)]
    assert [result.get(timeout=TIMEOUT) for result in results] == expected
    assert sorted(event["value"] for event in events.all("reported")) == expected
    assert Job.objects.count() == 14 * 9


def test_a_killed_task_runs_again_unless_it_must_not_repeat(workers, events, celery_settings):
    repeatable = (shop.gated.s(1) | shop.reported.s()).delay()
    single = chord([shop.charge.s(), add.s(1, 1)], shop.reported.s()).delay()
    workers.start(settings=celery_settings)
    events.wait_for("started")
    os.kill(events.wait_for("charging").pid, signal.SIGKILL)
    events.wait_for("started", count=2)
    with pytest.raises(ChordError, match="reject_on_worker_lost=False"):
        app.AsyncResult(single.id).get(timeout=TIMEOUT)
    events.open("finish")
    assert repeatable.get(timeout=TIMEOUT) == 1
    assert (len(events.all("charging")), len(events.all("reported"))) == (1, 1)

    wait_for(DeadLetter.objects.exists)
    actions.replay(DeadLetter.objects.all())
    assert app.AsyncResult(single.id).get(timeout=TIMEOUT) == ["charged", 2]


def test_an_end_that_the_task_cannot_report_still_reaches_its_canvas(workers, celery_settings):
    worker = workers.start("--grace=1", settings=celery_settings)
    late = (shop.looping.s().set(time_limit=0.2) | add.s(1)).delay()
    with pytest.raises(TimeLimitExceeded, match=r"0\.2 s|200 ms"):
        late.get(timeout=TIMEOUT)
    crashed = (shop.crashing.s() | add.s(1)).delay()
    with pytest.raises(WorkerLostError, match="status 3"):
        crashed.get(timeout=TIMEOUT)
    dead = Job.objects.filter(state="dead").order_by("pk").values_list("name", "attempts")
    assert list(dead) == [("shop.looping", 1), ("shop.crashing", 3)], worker.output

"""Each way for work to stop in silence turns health red, and its repair turns it green."""

import pytest

from django_leasejobs.models import Job, Schedule, Worker
from django_leasejobs.monitoring import why
from tests.monitoring.helpers import ago, change, problems, schedule_row
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics, watched

NEWER = {"LEASEJOBS": {"IMPORTS": ["tests.monitoring.newer_code"]}}


@pytest.fixture
def turns(client, configure):
    configure(MAX_AGE=0.3)

    def turns(*expected):
        wait_for(
            lambda: problems(client) == list(expected),
            what=lambda: f"{expected}, not {problems(client)}",
        )

    return turns


def done(job):
    wait_for(lambda: Job.objects.get(pk=job.pk).state == "done")


def test_no_worker(workers, turns):
    basics.noop.enqueue()
    turns(("age", "no_worker"))
    workers.start()
    turns()


def test_all_workers_frozen_with_a_job_in_hand(workers, events, turns):
    job = basics.gated.enqueue()
    worker = workers.start("--lease=2")
    events.wait_for("started")
    turns()
    worker.freeze()
    turns(("age", "lease_expired"))
    assert why(job)[0].code == "lease_expired"
    worker.thaw()
    turns()


def test_a_worker_on_the_wrong_queue(workers, turns):
    workers.start("--queues=mail")
    basics.noop.using(queue="billing").enqueue()
    turns(("age", "no_worker"))
    workers.start("--queues=billing")
    turns()


@pytest.mark.parametrize("handler", [basics.noop, watched.limited], ids=["ready", "blocked"])
def test_a_handler_that_no_worker_knows(workers, turns, handler):
    limit_key = "watched.new" if handler.options.limited else None
    job = change(handler.enqueue(), name="watched.new", limit_key=limit_key)
    workers.start()
    turns(("age", "unknown_handler"))
    wait_for(lambda: why(job)[0].code == "unknown_handler")
    workers.start(settings=NEWER)
    done(job)
    turns()


@pytest.mark.parametrize("handler", [watched.renamed, watched.limited], ids=["ready", "blocked"])
def test_an_argument_that_no_worker_takes(workers, turns, handler):
    job = change(handler.enqueue(1), kwargs={"locale": "de"})
    workers.start()
    turns(("age", "declined"))
    assert "(1 positional, locale)" in why(job)[0].text
    workers.start(settings=NEWER)
    done(job)
    turns()


def test_all_workers_dead_with_only_a_delayed_job_and_a_schedule_waiting(workers, turns):
    workers.start("--lease=1").kill()
    wait_for(lambda: not Worker.objects.filter(expires_at__gt=ago(0)))
    turns()
    job = basics.noop.using(delay=0.2).enqueue()
    turns(("age", "no_worker"))
    assert Job.objects.get(pk=job.pk).state == "scheduled"
    Job.objects.all().delete()
    Schedule.objects.create(name="tick", handler=basics.noop.name, every=1, late_after=2)
    turns(("schedules", "not_fired"))
    workers.start()
    turns()


def test_all_workers_stopped_with_only_blocked_jobs_waiting(workers, turns):
    watched.hourly.enqueue_many([{}, {}])
    worker = workers.start()
    wait_for(lambda: Job.objects.filter(state="done").exists())
    turns()
    worker.signal(15)
    turns(("age", "no_worker"))
    workers.start()
    turns()
    assert Job.objects.filter(state="blocked").count() == 1


def test_a_schedule_whose_handler_is_gone(workers, turns):
    row = schedule_row(handler=basics.noop, next_run_at=ago(400 * 86400))
    Schedule.objects.update(handler="gone.away")
    workers.start()
    turns(("schedules", "broken"))
    row.delete()
    turns()

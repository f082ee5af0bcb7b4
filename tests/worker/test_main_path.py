"""A job's way from enqueue to its end, through real workers."""

import uuid
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from django.db.models import Sum

from django_leasejobs import actions
from django_leasejobs.models import DeadLetter, Job, Total, Worker
from tests.support.states import fresh
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics
from tests.testapp.models import Effect


def test_five_thousand_jobs_over_three_workers_each_run_once(workers, events):
    started = [workers.start("-v0" if n else "-v1", wait=False) for n in range(3)]
    wait_for(lambda: Worker.objects.count() == len(started))
    basics.mark.enqueue_many({"n": n} for n in range(5000))
    wait_for(lambda: Job.objects.filter(state="done").count() == 5000)
    assert Counter(event["n"] for event in events.all("ran")) == Counter(range(5000))
    assert set(Job.objects.values_list("attempts", "failures")) == {(1, 0)}


def test_arguments_and_results_come_back_as_they_went_in(workers):
    value = {
        "z": [datetime(2027, 1, 2, 3, 4, 5, 6, UTC), date(2027, 1, 2), timedelta(days=-1)],
        "a": [Decimal("1.10"), uuid.uuid4(), 1e300, 2**80, "é😀'%s\\\n", None, {"$type": "date"}],
    }
    small, large = basics.echo.enqueue(value), basics.echo.enqueue(value="x" * 500_000)
    workers.burst()
    assert repr(fresh(small).result) == repr(value).replace("datetime.UTC", "datetime.timezone.utc")
    assert fresh(large).result == "x" * 500_000


def test_jobs_start_by_priority_and_then_by_run_at(workers, events):
    past = datetime.now(UTC) - timedelta(hours=1)
    basics.mark.using(priority=-5).enqueue("last")
    basics.mark.enqueue("third")
    basics.mark.using(run_at=past).enqueue("second")
    basics.mark.using(priority=5).enqueue("first")
    workers.burst("--concurrency=1")
    assert [event["n"] for event in events.all("ran")] == ["first", "second", "third", "last"]


def test_a_worker_serves_only_its_queues_and_leaves_future_jobs(workers):
    jobs = [basics.noop.using(queue=queue).enqueue() for queue in ("a", "b", "c")]
    jobs.append(basics.noop.using(queue="a", delay=3600).enqueue())
    worker = workers.burst("--queues", "a,", "b")
    assert [fresh(job).state for job in jobs] == ["done", "done", "ready", "scheduled"]
    assert "serves a, b" in worker.output


def test_a_delayed_job_runs_and_not_before_its_time(workers, events):
    workers.start()
    job = basics.mark.using(delay=0.5).enqueue(1)
    assert events.wait_for("ran").time >= job.run_at.timestamp()


def test_an_async_handler_can_use_the_orm_and_its_job(workers, events):
    job = basics.agated.enqueue(7)
    events.open("finish")
    workers.burst()
    assert (fresh(job).result, Effect.objects.get().job_id) == (7, job.id)


def test_a_failure_is_retried_and_stays_in_the_history(workers):
    job = basics.flaky.enqueue(2)
    worker = workers.burst()
    job = fresh(job)
    assert (job.state, job.result, job.attempts, job.failures) == ("done", "at last", 3, 2)
    history = list(job.history.order_by("id"))
    assert [entry.error for entry in history] == [f"ConnectionError: attempt {n}" for n in (1, 2)]
    assert "in flaky" in history[0].traceback
    assert history[0].worker == job.leased_by
    assert f"flaky #{job.id} failed (1 of 3), retry at once: ConnectionError" in worker.output
    assert "Traceback (most recent call last)" in worker.output
    assert f"flaky #{job.id} done in" in worker.output


def test_a_dead_letter_is_repaired_and_replayed_under_the_same_id(workers):
    job = basics.divide.enqueue(6)
    workers.burst()
    letter = DeadLetter.objects.open().get()
    assert (letter.job_id, letter.error) == (job.id, "ZeroDivisionError: division by zero")
    assert letter.frame == "tests.testapp.jobs.basics.divide"
    assert actions.replay(letter, kwargs={"b": 2}) == 1
    workers.burst()
    job = fresh(job)
    assert (job.state, job.result, job.attempts, job.failures) == ("done", 3.0, 2, 0)
    assert job.history.count() == 1
    assert not DeadLetter.objects.open().exists()


def test_give_up_dead_letters_at_once_and_snooze_costs_no_attempt(workers):
    given_up, snoozed = basics.give_up.enqueue(), basics.snooze.enqueue(3)
    workers.start()
    wait_for(lambda: (fresh(given_up).state, fresh(snoozed).state) == ("dead", "done"))
    assert DeadLetter.objects.get().error == "GiveUp: no such account"
    assert (fresh(given_up).attempts, fresh(snoozed).failures) == (1, 0)


def test_a_key_submitted_again_after_success_is_a_no_op(workers, events):
    first = basics.keyed.enqueue(4)
    workers.burst(settings={"LEASEJOBS": {"KEEP": 0}})
    again = basics.keyed.enqueue(account=4, period="2027-01")
    workers.burst(settings={"LEASEJOBS": {"KEEP": 0}})
    assert (again.id, again.duplicate, again.state) == (first.id, True, "done")
    assert basics.keyed.enqueue(4).duplicate
    assert len(events.all("ran")) == 1


def test_a_paused_queue_waits_until_it_is_resumed(workers):
    actions.pause("default")
    paused, other = basics.noop.enqueue(), basics.noop.using(queue="other").enqueue()
    workers.start()
    wait_for(lambda: fresh(other).state == "done")
    assert fresh(paused).state == "ready"
    actions.resume("default")
    wait_for(lambda: fresh(paused).state == "done")


def test_a_worker_prunes_what_has_ended_and_its_totals_remain(workers):
    basics.flaky.enqueue(1)
    dead = basics.divide.enqueue(1)
    workers.start("--lease=2", settings={"LEASEJOBS": {"KEEP": 0}})
    wait_for(lambda: list(Job.objects.values_list("id", "state")) == [(dead.id, "dead")])
    totals = Total.objects.filter(span="ever", measure__in=["done", "failed", "dead"])
    sums = totals.values_list("measure").annotate(Sum("value"))
    wait_for(lambda: dict(sums.all()) == {"done": 1, "failed": 2, "dead": 1})


def test_a_handler_that_only_the_urlconf_imports_runs(workers):
    job = basics.noop.enqueue()
    Job.objects.update(name="declared.in.views")
    workers.burst(settings={"ROOT_URLCONF": "tests.urls_with_a_handler"})
    assert fresh(job).result == "ran"

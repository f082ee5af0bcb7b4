"""`atomic=True`: a handler's writes commit with its completion, or not at all."""

import signal

import pytest

from django_leasejobs import actions
from django_leasejobs.models import DeadLetter, Job
from tests.support.states import LONG_GRACE, LONG_LEASE, fresh, history, reaches
from tests.testapp.jobs import effects
from tests.testapp.models import Effect

BOTH = pytest.mark.parametrize(
    "handler", [effects.together, effects.atogether], ids=["sync", "async"]
)


def written():
    return list(Effect.objects.exclude(label="counter").values_list("label", flat=True))


def follow_ups():
    return Job.objects.filter(queue="later").count()


@BOTH
def test_writes_and_enqueued_jobs_commit_with_the_completion(workers, events, handler):
    job = handler.enqueue()
    worker = workers.start("--queues=default", LONG_LEASE)
    events.wait_for("inside")
    assert (written(), follow_ups(), events.all("committed")) == ([], 0, [])
    # With no coordinator to record it, the completion can only be the handler's own.
    worker.processes()[0].suspend()
    events.open("finish-1")
    assert reaches(job, "done").result == "written"
    assert (written(), follow_ups()) == (["attempt 1"], 1)


def test_a_handler_that_raises_commits_nothing(workers, events):
    jobs = [handler.enqueue(fail=True) for handler in (effects.together, effects.atogether)]
    events.open("finish-1")
    workers.burst("--concurrency=1")
    assert [fresh(job).state for job in jobs] == ["dead", "dead"]
    assert (written(), follow_ups(), events.all("committed")) == ([], 0, [])


def test_a_handler_that_swallowed_a_database_error_commits_nothing_and_fails(workers):
    jobs = [effects.swallowing.enqueue(), effects.aswallowing.enqueue()]
    workers.burst("--concurrency=1")
    for job in jobs:
        assert "A database error was caught" in DeadLetter.objects.get(job=job).error
    assert written() == []


@pytest.mark.postgres
def test_a_swallowed_error_of_raw_sql_commits_nothing_either(workers):
    job = effects.swallowing.enqueue(raw=True)
    workers.burst()
    assert (fresh(job).state, written()) == ("dead", [])


@pytest.mark.postgres
def test_a_handler_that_is_stopped_commits_nothing(workers, events):
    cancelled = [
        h.enqueue() for h in (effects.stoppable, effects.stoppable_once, effects.atogether)
    ]
    overrunning = effects.overrunning.enqueue()
    workers.start("--lease=3", LONG_GRACE)
    events.wait_for("inside", count=3)
    actions.cancel(cancelled)
    for job in cancelled:
        reaches(job, "cancelled")
    assert history(reaches(overrunning, "dead")) == [("timeout", True)]
    assert (written(), follow_ups()) == ([], 0)


@pytest.mark.postgres
@pytest.mark.parametrize(
    "handler",
    [effects.locking, effects.atogether, effects.inside_once, effects.before_once],
    ids=lambda handler: handler.__name__,
)
def test_an_effect_happens_once_although_a_frozen_holder_wakes(workers, events, handler):
    Effect.objects.create(label="counter")
    job = handler.enqueue()
    stale = workers.start("--lease=2", "--queues=default", LONG_GRACE)
    events.wait_for("inside", attempt=1)
    stale.freeze()
    events.open("finish-1")
    events.open("finish-2")
    workers.start("--queues=default", LONG_LEASE)
    reaches(job, "done")
    stale.thaw()
    stale.wait_for_output("has lost its lease")
    stale.signal(signal.SIGTERM)
    assert stale.wait() == 0
    assert written() == ["attempt 2"]
    assert follow_ups() == (handler is effects.atogether)
    assert (fresh(job).state, fresh(job).failures) == ("done", 0)


@pytest.mark.postgres
def test_a_stale_holder_that_nobody_stopped_rolls_back_at_the_fence(workers, events):
    job = effects.untagged.enqueue()
    stale = workers.start("--lease=2", LONG_GRACE)
    events.wait_for("inside", attempt=1)
    stale.processes()[0].suspend()
    workers.start(LONG_LEASE)
    events.wait_for("inside", attempt=2)
    events.open("finish-1")
    stale.wait_for_output("has stopped, since its lease was lost")
    assert (fresh(job).state, written()) == ("leased", [])
    events.open("finish-2")
    reaches(job, "done")
    assert written() == ["attempt 2"]

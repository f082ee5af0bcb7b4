"""Undo, and the holders of a lease that have lost it."""

from contextlib import suppress

import pytest
from asgiref.sync import sync_to_async
from django.db.models import F

from django_leasejobs import actions, current_job
from django_leasejobs.core.running_job import running
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.models import DeadLetter, Job, Step
from django_leasejobs.store import first_records, steps
from django_leasejobs.testing import drain
from django_leasejobs.workflows import RollBack, gather, sleep, step, wait_for
from tests.store.helpers import record, take
from tests.support import waiting
from tests.testapp.jobs import flows
from tests.testapp.jobs.flows import broken, charge, note, reserve
from tests.testapp.models import Effect
from tests.workflows.helpers import DAY, error_of, run, settle, start

UNDONE = ["refund payment 1", "release shelf 1"]


def paid(then):
    return lambda: [reserve(1), charge(1), then()]


@pytest.mark.parametrize("wait", [lambda: sleep(DAY), lambda: wait_for("x")])
def test_cancelling_a_suspended_job_undoes_it_once(calls, wait):
    job = run(paid(wait))
    assert (actions.cancel(job), actions.cancel(job)) == (1, 0)
    assert (settle(job, advance=2 * DAY).state, calls[2:]) == ("cancelled", UNDONE)


def test_a_rollback_is_logged_once_and_then_its_end(calls, caplog):
    def refuse():
        raise RollBack("No stock.")

    caplog.set_level("INFO", "django_leasejobs")
    run(paid(refuse))
    said = [line.split(maxsplit=2)[2] for line in caplog.messages]
    assert said == ["rolls back: No stock.", "has undone its steps, and is cancelled"]


def test_a_cancellation_during_a_step_cannot_be_swallowed_and_undoes_that_step(calls):
    @step(undo=lambda result: flows.do("undo the last"))
    def is_cancelled():
        actions.cancel(Job.objects.get(pk=current_job().id))

    def go_on():
        with suppress(BaseException):
            is_cancelled()
        with suppress(BaseException):
            note("too late")

    assert (run(paid(go_on)).state, calls[2:]) == ("cancelled", ["undo the last", *UNDONE])


@pytest.mark.parametrize("looks", [False, True], ids=["finishes", "stops early"])
def test_a_sync_step_of_a_cancelled_async_job_is_undone_only_if_it_finished(calls, looks):
    @step(undo=lambda result: flows.do("undo"))
    def work():
        actions.cancel(Job.objects.get(pk=current_job().id))
        running.get().request_stop("cancel")
        waiting.wait_for(lambda: running.get().stop_noticed)
        return looks and current_job().cancelled

    async def handler():
        await sync_to_async(work)()

    assert (run(handler).state, calls) == ("cancelled", [] if looks else ["undo"])


def test_a_dead_letter_undoes_nothing_until_it_is_discarded(calls):
    broken.add("ship")
    job = run(paid(lambda: note("ship")))
    assert (job.state, calls[3:]) == ("dead", [])
    assert actions.discard(DeadLetter.objects.open()) == 1
    assert (settle(job).state, calls[3:]) == ("cancelled", UNDONE)


def test_an_expired_job_is_undone(calls):
    job = settle(start(paid(lambda: wait_for("x")), expires=DAY), advance=2 * DAY)
    assert (job.state, calls[2:]) == ("cancelled", UNDONE)


def test_an_undo_that_fails_is_a_dead_letter_whose_replay_goes_on_undoing(calls):
    @step
    def decline():
        raise RollBack("Declined.")

    broken.add(UNDONE[1])
    job = run(paid(decline))
    assert error_of(job) == "ValueError: Cannot release shelf 1."
    assert DeadLetter.objects.get().frame.startswith(f"step undo {reserve.name}")
    with pytest.raises(InvalidArguments, match="begun to undo"):
        actions.replay(DeadLetter.objects.open(), from_step="charge")
    broken.clear()
    actions.replay(DeadLetter.objects.open())
    assert (settle(job).state, job.cancel_reason) == ("cancelled", "Declined.")
    assert calls[2:] == [UNDONE[0], *[UNDONE[1]] * 3]


def test_a_step_that_was_gone_back_to_is_still_undone(calls):
    broken.add("ship")
    job = run(paid(lambda: note("ship")))
    broken.add("charge 1")
    actions.replay(DeadLetter.objects.open(), from_step="charge")
    settle(job)
    actions.discard(DeadLetter.objects.open())
    assert (settle(job).state, calls[-2:]) == ("cancelled", UNDONE)


def test_a_job_without_steps_can_roll_back():
    def handler():
        raise RollBack

    assert (run(handler).state, DeadLetter.objects.count()) == ("cancelled", 0)


@pytest.mark.parametrize(
    "call",
    [
        lambda: note("x"),
        lambda: reserve(1),
        lambda: wait_for("x"),
        lambda: sleep(0),
        lambda: gather([flows.ship.bind(1)]),
    ],
)
def test_a_holder_that_has_lost_its_lease_writes_nothing_and_stops(calls, call):
    def handler():
        Job.objects.update(token=99)
        with suppress(BaseException):
            call()
        note("next")

    start(handler)
    drain()
    assert (Step.objects.count(), Effect.objects.count(), Job.objects.count()) == (0, 0, 1)
    assert "next" not in calls


@pytest.mark.postgres
def test_of_two_holders_in_one_commit_only_the_current_one_is_written():
    flows.ship.enqueue(1)
    [stale] = take()
    record(stale)
    [current] = take()
    done = steps.StepRecord("step", "s", "", 1, 1, "done")
    entries = [steps.Entry(c.lease, done._replace(result=str(c.token))) for c in (stale, current)]
    assert first_records.add_many(entries) == [None, False]
    assert Step.objects.get().result == current.token


def test_a_job_that_expires_while_it_runs_is_undone_and_says_why(calls):
    def expire_and_wait():
        Job.objects.update(expires_at=F("enqueued_at"))
        wait_for("x")

    job = run(paid(expire_and_wait))
    assert (job.state, job.cancel_reason, calls[2:]) == ("cancelled", "It expired.", UNDONE)

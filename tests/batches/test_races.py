"""Batches and trials under other connections, and real workers that die and freeze."""

import signal
import threading

import pytest
from django.db import transaction

from django_leasejobs import actions, batch, batches
from django_leasejobs.batches.actions import cancel
from django_leasejobs.deadletters.actions import trial_replay
from django_leasejobs.models import Batch, DeadLetter, Job, Trial
from django_leasejobs.testing import drain
from tests.batches.helpers import (
    callbacks,
    counts,
    jobs_of,
    make,
    prune_as_release_1,
    reread,
    settle_fully,
)
from tests.store.helpers import (
    Elsewhere,
    open_transaction,
    sql,
    succeed,
    take,
    wait_for_lock_waiter,
)
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics, fanout

pytestmark = pytest.mark.django_db(transaction=True)


def together(*functions):
    barrier = threading.Barrier(len(functions))
    threads = [Elsewhere(lambda f=f: (barrier.wait(), f())[1]) for f in functions]
    return [thread.result() for thread in threads]


def test_racing_chores_enqueue_each_callback_once():
    with transaction.atomic():
        for _ in range(250):
            make()
    together(*[settle_fully] * 4)
    assert callbacks() == (250, 250)
    assert len({job.meta["batch"] for job in jobs_of(fanout.succeeded)}) == 250


def test_twins_with_one_key_store_one_batch():
    assert len({stored.pk for stored in together(*[lambda: make(3, key="k")] * 4)}) == 1
    assert Job.objects.count() == 3


def test_two_operators_start_one_trial():
    make(bad=20)
    drain(follow_retries=True)
    together(*[lambda: trial_replay(DeadLetter.objects.open())] * 3)
    assert (Trial.objects.get().total, DeadLetter.objects.open().count()) == (20, 15)


@pytest.mark.postgres
def test_a_twin_takes_over_the_key_of_a_batch_that_is_rolled_back():
    with open_transaction(lambda: make(1, key="k"), commit=False):
        twin = Elsewhere(lambda: make(2, key="k"))
        wait_for_lock_waiter()
    assert twin.result().total == 2


@pytest.mark.postgres
def test_a_batch_that_is_still_being_filled_is_not_taken_for_empty():
    with batch(on_success=fanout.succeeded) as members:
        assert Elsewhere(batches.settle).result() == 0
        members.add(fanout.member)
    settle_fully()
    assert callbacks() == (0, 0)


@pytest.mark.postgres
@pytest.mark.parametrize("commit", [True, False])
def test_a_step_in_flight_is_neither_waited_for_nor_repeated(commit):
    make()
    with open_transaction(batches.settle, commit=commit):
        assert batches.settle() == 0
    settle_fully()
    assert callbacks() == (1, 1)


@pytest.mark.postgres
def test_a_member_that_is_being_pruned_still_rules_out_success():
    stored = make(1)
    actions.cancel(stored.jobs())
    with open_transaction(prune_as_release_1):
        settle_fully()
        assert counts(stored) == (0, 0, 0, 1)
    settle_fully()
    assert (callbacks(), counts(stored)) == ((1, 0), (0, 0, 0, 1))


@pytest.mark.postgres
def test_a_replay_in_flight_keeps_its_batch_open():
    stored = make(bad=1)
    drain(follow_retries=True)
    Batch.objects.update(awaited_job_id=None)
    with open_transaction(lambda: actions.replay(DeadLetter.objects.open(), kwargs={})):
        assert batches.settle() == 1
    drain()
    assert (callbacks(), reread(stored).state) == ((1, 1), "succeeded")


@pytest.mark.postgres
def test_a_cancellation_that_loses_to_the_success_changes_nothing():
    stored = make(1)
    succeed(*take())
    with open_transaction(batches.settle):
        operator = Elsewhere(lambda: cancel(stored))
        wait_for_lock_waiter()
    assert (operator.result(), reread(stored).cancelled_at) == (0, None)


@pytest.mark.postgres
def test_a_callback_whose_key_is_being_taken_holds_up_no_other_batch():
    held_up, other = make(on_success=fanout.keyed_report.bind("p")), make()
    with open_transaction(lambda: fanout.keyed_report.enqueue("p"), commit=False):
        settle_fully()
        assert (reread(held_up).state, reread(other).state) == ("running", "succeeded")
        assert callbacks() == (1, 1)
    with transaction.atomic():
        settle_fully()
        assert sql("SHOW lock_timeout") == [("0",)]
    assert (callbacks(), jobs_of(fanout.keyed_report).count()) == ((2, 1), 1)


@pytest.mark.postgres
def test_a_release_does_not_wait_for_an_operators_transaction():
    make(bad=3)
    drain(follow_retries=True)
    letters = DeadLetter.objects.open()
    trial = trial_replay(letters, sample=1)
    succeed(*take())
    with open_transaction(lambda: actions.discard(letters[:1])):
        settle_fully()
        assert reread(trial).state == "releasing"
    settle_fully()
    assert (reread(trial).state, reread(trial).released) == ("passed", 1)


def test_a_burst_runs_a_chain_of_batches_to_its_end(workers):
    fanout.stage.enqueue(1, last=4)
    workers.burst()
    assert set(Job.objects.values_list("state", flat=True)) == {"done"}
    assert jobs_of(fanout.stage).count() == 5


def test_workers_that_prune_at_once_give_each_batch_its_outcome(workers):
    reports = {"on_finish": fanout.finished.using(queue="unserved")}
    reports["on_success"] = fanout.succeeded.using(queue="unserved")
    stored = [make(10, bad=n % 3 == 1, **reports) for n in range(30)]
    for doomed in stored[2::3]:
        actions.cancel(doomed.jobs()[:1])
    for _ in range(2):
        workers.start("--queues=default", "-v0", wait=False, settings={"LEASEJOBS": {"KEEP": 0}})
    wait_for(lambda: callbacks()[0] == 30)
    actions.replay(DeadLetter.objects.open(), kwargs={})
    wait_for(lambda: not Batch.objects.filter(closed_at=None).exists())
    assert sorted(job.meta["batch"] for job in jobs_of(fanout.finished)) == [b.pk for b in stored]
    succeeded = sorted(job.meta["batch"] for job in jobs_of(fanout.succeeded))
    assert succeeded == [b.pk for n, b in enumerate(stored) if n % 3 != 2]
    assert jobs_of(fanout.member).count() == 310
    actions.cancel(Job.objects.filter(queue="unserved"))
    wait_for(lambda: not Batch.objects.exists() and not Job.objects.exists())


@pytest.mark.parametrize(
    ("fault", "inside"),
    [("kill", False), ("kill", True), pytest.param("freeze", True, marks=pytest.mark.postgres)],
)
def test_a_parent_that_is_lost_leaves_one_whole_batch(workers, events, fault, inside):
    parent = fanout.parent.using(queue="parents").enqueue(wait_inside=inside)
    first = workers.start("--lease=2", "--queues=parents")
    events.wait_for("waiting")
    getattr(first, fault)()
    workers.start(wait=False)
    wait_for(lambda: reread(parent).state == "done" and callbacks() == (1, 1))
    if fault == "freeze":
        events.open("go on")
        first.thaw()
        first.signal(signal.SIGTERM)
        first.wait()
    assert (Batch.objects.get().total, jobs_of(basics.mark).count()) == (20, 20)
    assert callbacks() == (1, 1)

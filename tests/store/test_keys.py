import threading

import pytest
from django.db import transaction

from django_leasejobs import actions
from django_leasejobs.models import Job
from django_leasejobs.store import leases, prune
from tests.store.helpers import (
    RETRY,
    Elsewhere,
    backdate,
    kill,
    open_transaction,
    record,
    succeed,
    take,
    wait_for_lock_waiter,
)
from tests.support.states import fresh
from tests.testapp.jobs.basics import keyed, noop
from tests.testapp.jobs.keys import renamed, until_finished, until_started


def test_a_taken_key_returns_its_job_and_leaves_the_transaction_usable(db):
    with transaction.atomic():
        first, second = keyed.enqueue(4), keyed.using(queue="other", delay=5).enqueue(4)
        assert (second.id, second.duplicate, first.duplicate) == (first.id, True, False)
        assert not keyed.enqueue(5).duplicate
        assert not noop.using(key=first.key).enqueue().duplicate


def test_a_key_outlasts_keep_and_is_free_when_its_time_is_up(db):
    first = keyed.enqueue(4)
    succeed(*take())
    assert prune.free_keys(10) + prune.prune_jobs(0, 10) == 0
    assert (fresh(first).key_expires_at - fresh(first).finished_at).total_seconds() == (
        pytest.approx(7 * 86400, abs=0.01)
    )
    assert keyed.enqueue(4).duplicate
    backdate(first.id, "key_expires_at")
    assert not keyed.enqueue(4).duplicate
    assert prune.prune_jobs(0, 10) == 1


def test_enqueue_many_counts_only_new_keys_and_keeps_its_order(db):
    expired = keyed.enqueue(3)
    succeed(*take())
    backdate(expired.id, "key_expires_at")
    keyed.enqueue(5)
    assert keyed.enqueue_many({"account": n} for n in (9, 5, 3, 9, 1)) == 3
    assert [taken.kwargs for taken in take()[1:]] == [f'{{"account":{n}}}' for n in (9, 3, 1)]


def test_a_dead_job_holds_its_key_until_it_is_discarded(db):
    letter = kill(keyed.enqueue(4))
    assert keyed.enqueue(4).duplicate
    actions.discard(letter)
    assert not keyed.enqueue(4).duplicate


def test_cancelling_frees_the_key_once_the_job_has_stopped(db):
    actions.cancel(keyed.enqueue(4))
    running = keyed.enqueue(4)
    [taken] = take()
    actions.cancel(running)
    assert (running.duplicate, keyed.enqueue(4).duplicate) == (False, True)
    record(taken)
    assert (fresh(running).state, keyed.enqueue(4).duplicate) == ("cancelled", False)


def test_until_finished_holds_through_retries_and_stays_freed_through_replay(db):
    first = until_finished.enqueue()
    record(*take(), RETRY)
    assert until_finished.enqueue().duplicate
    letter = kill(first)
    assert not until_finished.enqueue().duplicate
    assert actions.replay(letter) == 1
    for taken in take():
        succeed(taken)
    assert not until_finished.enqueue().duplicate


def test_until_started_is_free_from_the_start_on_and_through_a_retry(db):
    until_started.enqueue()
    assert until_started.enqueue().duplicate
    [taken] = take()
    assert until_started.enqueue().duplicate
    assert leases.start(taken.lease)
    assert not until_started.enqueue().duplicate
    assert record(taken, RETRY)
    assert len(take()) == 2


def test_until_started_is_free_once_its_job_can_no_longer_start(db):
    cancelled = until_started.enqueue()
    [taken] = take()
    actions.cancel(cancelled)
    assert not leases.start(taken.lease)
    dead = until_started.enqueue()
    assert not dead.duplicate
    kill(dead)
    assert not until_started.enqueue().duplicate


def test_a_key_taken_under_a_former_name_is_still_taken(db):
    old = renamed.enqueue()
    Job.objects.update(name="former.name")
    assert renamed.enqueue().id == old.id
    assert renamed.enqueue_many([{}]) == 0


@pytest.mark.postgres
@pytest.mark.parametrize("again", [until_started.enqueue, lambda: until_started.enqueue_many([{}])])
def test_the_waiting_job_does_not_start_before_its_duplicate_commits(transactional_db, again):
    until_started.enqueue()
    with open_transaction(again):
        assert take() == []
    assert len(take()) == 1


@pytest.mark.postgres
@pytest.mark.parametrize("commit", [True, False])
def test_of_two_transactions_with_one_key_exactly_one_job_remains(transactional_db, commit):
    with open_transaction(lambda: keyed.enqueue(4), commit=commit):
        second = Elsewhere(lambda: keyed.enqueue(4))
        wait_for_lock_waiter()
    assert second.result().duplicate == commit
    assert Job.objects.get().id == second.result().id


@pytest.mark.postgres
def test_two_bulk_enqueues_in_opposite_order_both_succeed(transactional_db):
    halfway = threading.Barrier(2)

    def calls(accounts):
        for place, account in enumerate(accounts):
            if place == 6000:
                halfway.wait()
            yield {"account": account}

    both = [
        Elsewhere(lambda order=order: keyed.enqueue_many(calls(order)))
        for order in (range(12_000), range(11_999, -1, -1))
    ]
    assert sum(one.result() for one in both) == Job.objects.count() == 12_000

"""Enqueues of one key merge, the last arguments run last, and no two runs overlap."""

from datetime import timedelta

import pytest
from django.db import transaction

from django_leasejobs import actions, batch, job
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Batch, Job
from django_leasejobs.monitoring import why
from django_leasejobs.store import debounce, promote
from django_leasejobs.store.outcomes import Released, Retrying
from django_leasejobs.testing import drain
from django_leasejobs.testing.autocommit import autocommit
from django_leasejobs.testing.drain_worker import DrainWorker
from tests.options.tenants import tenant
from tests.store.helpers import (
    DEAD,
    ERROR,
    Elsewhere,
    backdate,
    open_transaction,
    record,
    succeed,
    take,
    wait_for_lock_waiter,
)
from tests.support.console import ROOT, operator, words
from tests.support.states import fresh
from tests.testapp.jobs.options import reindex

pytestmark = pytest.mark.django_db

LATER = 3600


def claim_now(stored):
    actions.run_now(stored)
    [claim] = take()
    return claim


def start(claim):
    return debounce.start(claim, [reindex.name])


def results():
    return list(
        Job.objects.filter(state="done").order_by("finished_at").values_list("result", flat=True)
    )


def test_each_enqueue_moves_the_start_and_replaces_the_arguments():
    first = reindex.enqueue(1, 1)
    assert first.run_at - first.enqueued_at == pytest.approx(
        timedelta(seconds=60), abs=timedelta(milliseconds=1)
    )
    actions.run_now(first)
    second = reindex.using(queue="other").enqueue(document=1, version=2)
    assert (second.pk, second.duplicate, second.state) == (first.pk, True, "scheduled")
    assert (second.args, second.queue) == ([], "other")
    assert second.run_at > first.run_at
    assert why(first)[0].code == "debounce"
    assert "2 enqueues" in words(operator().get(f"{ROOT}job/{first.pk}/change/", follow=True))
    assert (drain(now=30), drain(now=61), results()) == (0, 1, [2])
    assert not reindex.enqueue(1, 3).duplicate


def test_debounce_max_ends_the_wait_and_the_job_then_keeps_its_place():
    stored = reindex.enqueue(1)
    backdate(stored.pk, "enqueued_at", 590)
    assert reindex.enqueue(1).state == "scheduled"
    backdate(stored.pk, "enqueued_at", 700)
    merged = reindex.enqueue(1, 9)
    assert (merged.run_at - merged.enqueued_at).total_seconds() == pytest.approx(600, abs=0.01)
    assert (merged.state, drain(), results()) == ("ready", 1, [9])


def test_a_longer_delay_of_the_last_enqueue_holds():
    assert reindex.using(delay=900).enqueue(1) == reindex.using(delay=900).enqueue(1)
    assert (drain(now=800), drain(now=901)) == (0, 1)


@pytest.mark.parametrize("during", ["run", "retry wait"])
def test_an_enqueue_after_the_start_causes_one_more_run_after_the_first(during):
    first = reindex.enqueue(1, 1)
    claim = claim_now(first)
    assert claim.must_not_overlap
    assert start(claim)
    if during == "retry wait":
        record(claim, Retrying(error=ERROR, counted=True, delay=2 * LATER))
    second = reindex.enqueue(1, 2)
    assert not second.duplicate
    assert reindex.enqueue(1, 3) == second
    assert drain(now=LATER) == 0
    assert (why(second)[0].code, why(second)[0].job_ids) == ("earlier_run", (first.pk,))
    actions.run_now(second)
    assert drain() == 0
    assert (fresh(second).state, fresh(second).attempts) == ("scheduled", 0)
    if during != "retry wait":
        record(claim)
    assert (drain(now=3 * LATER), results()) == (2, [1, 3])


@pytest.mark.parametrize("max_is_reached", [False, True])
def test_an_enqueue_between_claim_and_start_gives_that_run_its_arguments(max_is_reached):
    stored = reindex.enqueue(1, 1)
    claim = claim_now(stored)
    if max_is_reached:
        backdate(stored.pk, "enqueued_at", 700)
    assert reindex.enqueue(1, 2) == stored
    with autocommit():
        assert DrainWorker(follow_retries=False).run(claim) == max_is_reached
    assert (drain(now=50), drain(now=61), results()) == (0, not max_is_reached, [2])


def test_a_dead_run_holds_nothing_up_and_its_replay_waits_for_a_run_that_has_started():
    first = reindex.enqueue(1, 1)
    record(claim_now(first), DEAD)
    second = claim_now(reindex.enqueue(1, 2))
    assert start(second)
    actions.replay(first.dead_letters.all())
    [replayed] = take()
    assert not start(replayed)
    succeed(second)
    assert start(replayed)


def test_other_keys_do_not_wait_and_a_call_without_a_key_is_not_debounced():
    @job(key=lambda name: name, debounce=60)
    def greet(name): ...

    assert start(claim_now(reindex.enqueue(1)))
    assert start(claim_now(reindex.enqueue(2)))
    assert greet.enqueue(None).state == "ready"
    assert greet.enqueue_many({"name": name} for name in (None, "a", None, "a")) == 3
    assert drain() == 3


def test_enqueue_many_bind_and_batches_merge_too():
    waiting, claim = reindex.enqueue(1, 1), claim_now(reindex.enqueue(2, 1))
    assert start(claim)
    calls = [(3, 30), (1, 10), (2, 20), (3, 31), (2, 21), (1, 11)]
    assert reindex.enqueue_many({"document": d, "version": v} for d, v in calls) == 2
    assert reindex.bind(3, 32).enqueue().duplicate
    with batch() as members:
        assert members.add(reindex.bind(1, 12)) == waiting
        assert members.add_many(reindex, [{"document": 4, "version": v} for v in (39, 40)]) == 1
    assert Batch.objects.values_list("total", "duplicates").get() == (1, 2)
    record(claim)
    drain(now=LATER)
    assert sorted(results()) == [1, 12, 21, 32, 40]


def test_a_handler_that_becomes_debounced_loses_no_edit_to_its_old_keys():
    def index(document, version):
        return version

    old = job(name="old", key="{document}")(index)
    old.enqueue(1, 1)
    assert drain() == 1
    old.using(delay=120).enqueue(2, 2)
    new = job(name="new", aliases=["old"], key="{document}", debounce=1)(index)
    assert not new.enqueue(1, 3).duplicate
    assert not new.enqueue(2, 4).duplicate
    assert (drain(now=10), drain(now=LATER), results()) == (1, 2, [1, 3, 2, 4])


def test_an_enqueue_that_rolls_back_changes_nothing():
    stored = reindex.enqueue(1, 1)
    claimed = claim_now(reindex.enqueue(2, 1))
    with transaction.atomic():
        reindex.enqueue(1, 2)
        reindex.enqueue(2, 2)
        transaction.set_rollback(True)
    assert (fresh(stored).args, Job.objects.count(), start(claimed).args) == ([1, 1], 2, "[2,1]")


@pytest.mark.postgres
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("commit", [True, False])
@pytest.mark.parametrize("holder", [None, "waiting", "claimed", "started"])
def test_of_two_open_transactions_the_last_to_commit_gives_the_arguments(holder, commit):
    if holder:
        first = reindex.enqueue(1, 1)
    if holder in {"claimed", "started"}:
        claim = claim_now(first)
    if holder == "started":
        assert start(claim)
    with open_transaction(lambda: reindex.enqueue(1, 2), commit=commit):
        second = Elsewhere(lambda: reindex.enqueue(1, 3))
        wait_for_lock_waiter()
    second.result()
    if holder in {"claimed", "started"}:
        record(claim, Released(started=False))
    drain(now=LATER)
    assert results() == ([1, 3] if holder == "started" else [3])


@pytest.mark.postgres
@pytest.mark.django_db(transaction=True)
def test_no_run_starts_before_a_merged_enqueue_commits_and_a_running_job_is_not_locked():
    waiting = reindex.enqueue(1, 1)
    backdate(waiting.pk, "enqueued_at", 700)
    running = claim_now(reindex.enqueue(2, 1))
    assert start(running)
    actions.run_now(waiting)
    with open_transaction(lambda: [reindex.enqueue(1, 2), reindex.enqueue(2, 2)]):
        assert (promote.promote(9), take(), succeed(running)) == ([], [], 1)
    assert [claim.args for claim in take()] == ["[1,2]"]


def test_each_scope_has_its_own_keys_to_merge(settings):
    settings.LEASEJOBS = {"MIDDLEWARE": ["tests.options.tenants.Tenants"]}
    for scope, version in (("a", 1), ("b", 2), ("a", 3)):
        token = tenant.set(scope)
        reindex.enqueue(1, version)
        tenant.reset(token)
    assert drain(now=LATER) == 2
    assert dict(Job.objects.values_list("scope", "result")) == {"a": 3, "b": 2}


@pytest.mark.parametrize("callback", ["on_success", "on_finish"])
def test_a_debounced_handler_is_refused_as_a_callback(callback):
    with pytest.raises(InvalidOption, match=f"{callback}: .*reindex has debounce"):
        batch(**{callback: reindex.bind(1)})


@pytest.mark.parametrize("many", [False, True])
def test_cancelling_a_batch_loses_no_enqueue_from_outside_it(many):
    with batch() as members:
        members.add(reindex.bind(1, 1))
    if many:
        reindex.enqueue_many([{"document": 1, "version": 2}])
    else:
        reindex.enqueue(1, 2)
    actions.cancel(Job.objects.filter(batch_id=members.id))
    drain(now=LATER)
    assert results() == [2]


def test_a_member_takes_merges_only_from_its_own_batch():
    for versions in ((1, 2), (3, 4)):
        with batch() as members:
            added = [members.add(reindex.bind(1, version)) for version in versions]
        assert [member.duplicate for member in added] == [False, True]
    drain(now=LATER)
    assert results() == [2, 4]


def test_a_merge_that_has_no_fair_value_leaves_the_turns():
    @job(name="sync", key="{document}", debounce=1, fair_by=lambda owner: owner)
    def sync(document, owner): ...

    sync.enqueue(1, "ann")
    sync.enqueue(1, None)
    assert Job.objects.values_list("limit_key", "turn_key", "turn_subkey").get() == (None,) * 3
    claim = claim_now(Job.objects.get())
    sync.enqueue(1, "ann")  # A claimed job keeps its limit key, so it must not join the turns.
    record(claim, Released(started=False))
    assert Job.objects.values_list("limit_key", "turn_key").get() == (None, None)
    assert drain(now=LATER) == 1

"""When a batch's callbacks are enqueued, and what they see."""

import pytest
from django.db import connection

from django_leasejobs import actions, batch, batches, signals
from django_leasejobs.batches import callbacks as stored_callbacks
from django_leasejobs.batches import completion
from django_leasejobs.batches.actions import cancel
from django_leasejobs.db import database
from django_leasejobs.models import Batch, DeadLetter, Job
from django_leasejobs.store import batches as store
from django_leasejobs.store.outcomes import Released
from django_leasejobs.testing import drain
from tests.batches.helpers import (
    callbacks,
    counts,
    jobs_of,
    make,
    prune_as_release_1,
    reread,
    rows_or_steps,
    settle_fully,
)
from tests.store.helpers import record, sql, succeed, take
from tests.testapp.jobs import basics, fanout

pytestmark = pytest.mark.django_db


def run():
    drain(follow_retries=True)


def repair(letters):
    actions.replay(letters, kwargs={"fails": False})
    run()


def test_both_callbacks_run_once_with_the_counts():
    stored = make(3)
    run()
    expected = {"id": stored.pk, "total": 3, "done": 3, "dead": 0, "cancelled": 0, "duplicates": 0}
    finished, succeeded = jobs_of(fanout.finished).get(), jobs_of(fanout.succeeded).get()
    assert finished.result == succeeded.result == expected
    stored = reread(stored)
    assert (stored.on_finish_job_id, stored.on_success_job_id) == (finished.pk, succeeded.pk)
    assert (stored.state, stored.closed_at is None) == ("succeeded", False)
    assert batches.settle() == 0


def test_an_empty_batch_succeeds_at_once():
    stored = make()
    assert batches.settle() == 1
    assert (callbacks(), reread(stored).state, stored.jobs().count()) == ((1, 1), "succeeded", 0)


@pytest.mark.parametrize("state", ["scheduled", "blocked", "ready", "leased"])
def test_one_member_that_is_still_to_run_holds_back_both_callbacks(state):
    stored = make(3)
    first, *others = take()
    for taken in others:
        succeed(taken)
    if state != "leased":
        limit = "limit" if state == "blocked" else None
        record(first, Released(started=True, delay=60.0 * (state == "scheduled"), limit_key=limit))
    settle_fully()
    assert Job.objects.get(pk=first.id).state == state
    assert (callbacks(), reread(stored).state, counts(stored)) == ((0, 0), "running", (1, 2, 0, 0))


def test_on_success_waits_for_every_dead_member_to_be_replayed():
    stored = make(1, bad=2)
    run()
    assert (callbacks(), reread(stored).state) == ((1, 0), "incomplete")
    assert jobs_of(fanout.finished).get().result["dead"] == 2
    actions.replay(DeadLetter.objects.open())
    run()
    repair(DeadLetter.objects.open()[:1])
    assert (callbacks(), counts(stored)) == ((1, 0), (0, 2, 1, 0))
    repair(DeadLetter.objects.open())
    assert (callbacks(), reread(stored).state) == ((1, 1), "succeeded")


@pytest.mark.parametrize("pruned", [False, True])
def test_a_cancelled_member_rules_out_success(pruned):
    stored = make(3)
    actions.cancel(stored.jobs().first())
    for taken in take():
        succeed(taken)
    if pruned:
        prune_as_release_1()
        assert not Job.objects.exists()
    settle_fully()
    assert (callbacks(), counts(stored)) == ((1, 0), (0, 2, 0, 1))
    assert reread(stored).closed_at


@pytest.mark.parametrize("pruned", [False, True])
def test_a_discarded_member_rules_out_success(pruned):
    stored = make(bad=2)
    run()
    actions.discard(DeadLetter.objects.open()[:1])
    if pruned:
        prune_as_release_1()
    repair(DeadLetter.objects.open())
    assert (callbacks()[1], counts(stored)) == (0, (0, 1, 1, 0))
    assert (reread(stored).state, bool(reread(stored).closed_at)) == ("incomplete", True)


def test_pruning_members_that_are_done_does_not_keep_a_batch_from_succeeding():
    stored = make(2, bad=1)
    run()
    prune_as_release_1()
    assert stored.jobs().count() == 1
    repair(DeadLetter.objects.open())
    assert jobs_of(fanout.succeeded).get().result["done"] == 3


def test_a_callback_has_its_counts_even_when_async_and_after_its_batch_is_pruned():
    with batch(on_success=fanout.acounted) as members:
        members.add(fanout.member)
    succeed(*take())
    settle_fully()
    prune_as_release_1()
    assert not Batch.objects.exists()
    run()
    assert jobs_of(fanout.acounted).get().result["done"] == 1


def test_a_callback_can_start_the_next_batch():
    fanout.stage.enqueue(1, last=3)
    run()
    assert [job.kwargs["n"] for job in jobs_of(fanout.member)] == [1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert [stored.state for stored in Batch.objects.all()] == ["succeeded"] * 3


def test_a_callback_keeps_its_options_and_is_no_member():
    later = fanout.finished.using(queue="reports", priority=7, delay=60)
    make(on_finish=later.bind("x"), on_success=fanout.limited)
    settle_fully()
    found = Job.objects.order_by("pk").values_list("state", "queue", "priority", "args", "batch")
    assert list(found) == [
        ("scheduled", "reports", 7, ["x"], None),
        ("blocked", "default", 0, [], None),
    ]


def test_a_callback_is_announced_like_any_job(django_capture_on_commit_callbacks):
    make(on_success=None)
    heard = []

    def hear(**details):
        heard.append(details)

    signals.job_enqueued.connect(hear)
    try:
        with django_capture_on_commit_callbacks(execute=True):
            settle_fully()
    finally:
        signals.job_enqueued.disconnect(hear)
    assert len(heard) == 1


def test_the_holder_of_a_callbacks_key_stands_in_for_it():
    holder = fanout.keyed_report.enqueue("2027-01")
    stored = make(on_success=fanout.keyed_report.bind("2027-01"))
    settle_fully()
    assert jobs_of(fanout.keyed_report).get() == holder
    assert (reread(stored).on_success_job_id, reread(stored).state) == (holder.pk, "succeeded")


def test_a_step_that_fails_half_way_is_taken_again_whole(monkeypatch):
    make()
    enqueue = stored_callbacks.enqueue

    def fail_on_the_second(*details):
        if callbacks() == (1, 0):
            raise ConnectionError
        return enqueue(*details)

    with monkeypatch.context() as patch:
        patch.setattr(stored_callbacks, "enqueue", fail_on_the_second)
        with pytest.raises(ConnectionError):
            batches.settle()
    assert callbacks() == (0, 0)
    settle_fully()
    assert callbacks() == (1, 1)


def test_a_step_is_bounded(monkeypatch):
    monkeypatch.setattr(completion, "_BATCHES", 2)
    for _ in range(5):
        make()
    assert [batches.settle() for _ in range(4)] == [2, 2, 1, 0]


@pytest.mark.parametrize("outcome", [succeed, record])
def test_a_cancelled_batch_finishes_when_its_running_member_stops(outcome):
    stored, bystander = make(4), basics.noop.using(queue="other").enqueue()
    [running] = take(1)
    assert (cancel(stored), cancel(Batch.objects.all())) == (1, 0)
    settle_fully()
    assert (callbacks(), counts(stored)) == ((0, 0), (1, 0, 0, 3))
    outcome(running)
    settle_fully()
    assert (callbacks(), reread(stored).state) == ((1, 0), "cancelled")
    assert reread(bystander).state == "ready"


def test_a_cancelled_batch_does_not_succeed_even_if_every_member_does():
    stored = make(bad=2)
    run()
    assert cancel(stored) == 1
    actions.replay(DeadLetter.objects.open(), kwargs={"fails": False})
    settle_fully()
    run()
    assert (callbacks(), counts(stored)) == ((1, 0), (0, 2, 0, 0))


def test_a_batch_that_has_succeeded_cannot_be_cancelled():
    stored = make(1)
    run()
    assert (cancel([stored]), reread(stored).state) == (0, "succeeded")
    with pytest.raises(TypeError, match="Expected a Batch"):
        cancel(Job.objects.all())


def test_workers_complete_a_cancellation_that_was_cut_short(monkeypatch):
    monkeypatch.setattr(completion, "_ROWS", 2)
    first, second = make(5), make(3)
    store.mark_cancelled([first.pk, second.pk])
    batches.settle()
    assert Job.objects.filter(state="cancelled").count() == 2
    settle_fully()
    assert (counts(first), counts(second), callbacks()) == ((0, 0, 0, 5), (0, 0, 0, 3), (2, 0))


def test_the_probe_is_quiet_until_there_is_a_step_to_take():
    assert not store.anything_due()
    make(1, bad=1)
    assert not store.anything_due()
    run()
    assert not store.anything_due()
    actions.discard(DeadLetter.objects.open())
    assert database().read(store.probe(database())) == [(0,)]


@pytest.mark.parametrize("analyzed", ["never", "while the members were uncommitted", "after"])
def test_the_probe_and_a_step_read_neither_all_members_nor_closed_batches(analyzed):
    stored = make(5000)
    if analyzed.startswith("while") and connection.vendor == "postgresql":
        sql("""UPDATE pg_class SET reltuples = 1, relpages = pg_relation_size(oid) / 8192
               WHERE starts_with(relname, 'leasejobs_job') AND relkind IN ('r', 'i')""")
    # Enough of them that a scan is not, as it is for a small table, the cheaper plan.
    sql("""INSERT INTO leasejobs_batch (created_at, closed_at)
           SELECT enqueued_at, enqueued_at FROM leasejobs_job, (VALUES (1), (2), (3), (4)) AS n""")
    actions.cancel(stored.jobs().last())
    if analyzed == "after":
        sql("ANALYZE leasejobs_job")
        sql("ANALYZE leasejobs_batch")
    assert rows_or_steps(batches.settle) < 300
    assert reread(stored).awaited_job_id < stored.last_member_id
    assert rows_or_steps(store.anything_due) < 300
    assert rows_or_steps(lambda: list(Job.objects.filter(priority=1))) > 3000

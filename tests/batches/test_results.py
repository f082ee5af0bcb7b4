"""A callback gets every member's result, and members are kept for it."""

from datetime import date, timedelta

import pytest

from django_leasejobs import actions, batch, batches
from django_leasejobs.db import clock
from django_leasejobs.exceptions import JobFailed, MembersPruned
from django_leasejobs.models import Batch, DeadLetter, Job
from django_leasejobs.store import prune, results
from django_leasejobs.testing import drain
from tests.batches.helpers import (
    jobs_of,
    make,
    prune_as_release_1,
    prune_everything,
    rows_or_steps,
    settle_fully,
)
from tests.store.helpers import backdate, sql, succeed, take
from tests.testapp.jobs import fanout, summed
from tests.testapp.jobs.basics import echo, noop

pytestmark = pytest.mark.django_db


def echoes(values, **callbacks):
    with batch(**callbacks) as members:
        members.add_many(echo, ({"value": value} for value in values))
    return members.id


def counts_of(batch_id):
    return batches.counts([batch_id])[batch_id]


def run():
    drain(follow_retries=True)
    prune_everything()


def test_a_sum_is_whole_when_one_member_outlasts_keep():
    with batch(on_success=summed.total) as members:
        members.add_many(echo, ({"value": n} for n in range(99)))
        slow = members.add(echo.using(delay=3600).bind(99))
    run()
    actions.run_now(slow)
    drain()
    assert jobs_of(summed.total).get().result == 4950
    prune_everything()
    assert not Job.objects.exists()
    assert not Batch.objects.exists()


@pytest.mark.parametrize("callback", ["on_finish", "on_success"])
def test_a_dead_callback_keeps_the_members_for_its_replay(callback):
    echoes([1, 2], **{callback: summed.total.bind(fails=True)})
    run()
    actions.replay(DeadLetter.objects.open(), kwargs={})
    prune_everything()
    drain()
    assert jobs_of(summed.total).get().result == 3


def test_a_discarded_or_cancelled_callback_lets_the_members_go():
    echoes([1], on_success=summed.total.bind(fails=True), on_finish=noop.using(delay=3600))
    run()
    actions.discard(DeadLetter.objects.open())
    prune_everything()
    assert jobs_of(echo).count() == 1
    actions.cancel(jobs_of(noop))
    prune_everything()
    assert not Job.objects.exists()
    assert not Batch.objects.exists()


def test_nothing_is_kept_without_a_callback_that_may_run():
    make(1, bad=1, on_success=None)
    make(1, bad=1, on_success=None, on_finish=None)
    run()
    assert list(Job.objects.values_list("state", flat=True)) == ["dead", "dead"]


def test_results_come_in_the_order_of_adding_whatever_the_order_of_running(monkeypatch):
    monkeypatch.setattr(results, "_PAGE_ROWS", 2)
    with batch(on_success=summed.acollect) as members:
        members.add(echo.using(priority=-5).bind(date(2027, 1, 31)))
        echo.enqueue("no member")
        members.add_many(summed.keyed_echo, ({"value": value} for value in "zaazm"))
        members.add(echo.using(priority=5).bind(None))
    drain()
    expected = [date(2027, 1, 31), "z", "a", "m", None]
    assert jobs_of(summed.acollect).get().result == expected
    assert list(counts_of(members.id).results()) == expected
    assert list(counts_of(echoes([])).results()) == []


def test_a_page_is_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr(results, "_PAGE_BYTES", 1500)
    values = [letter * 1000 for letter in "abcde"]
    stored = echoes(values)
    drain()
    assert len(results.first_page(results.members_of(stored))) == 2
    assert list(counts_of(stored).results()) == values


def test_a_member_that_is_not_done_raises_or_gives_its_failure_in_its_place():
    with batch(on_finish=noop.using(delay=3600)) as members:
        members.add(echo.bind(1))
        discarded, replayed = (members.add(fanout.member.bind(fails=True)) for _ in range(2))
        cancelled = members.add(echo.bind(2))
    actions.cancel(cancelled)
    run()
    actions.discard(discarded.dead_letters.all())
    actions.replay(replayed.dead_letters.all())
    prune_everything()
    with pytest.raises(JobFailed, match=f"#{discarded.pk} is dead.*return_errors"):
        next(counts_of(members.id).results())
    first, *failures = counts_of(members.id).results(return_errors=True)
    assert first == 1
    assert [(each.job_id, each.state, "told to" in each.error) for each in failures] == [
        (discarded.pk, "dead", True),
        (replayed.pk, "ready", False),
        (cancelled.pk, "cancelled", False),
    ]


def test_results_are_never_short_after_an_older_worker_has_pruned():
    with batch(on_success=summed.total) as members:
        members.add_many(echo, [{"value": 1}, {"value": 2}])
        slow = members.add(echo.using(delay=3600).bind(3))
    drain()
    prune_as_release_1()
    actions.run_now(slow)
    with pytest.raises(MembersPruned, match="2 of the 3 members"):
        drain()
    counts = counts_of(members.id)
    prune_as_release_1()
    with pytest.raises(MembersPruned, match="3 of the 3 members"):
        next(counts.results(return_errors=True))


def test_results_are_never_short_when_a_member_goes_during_the_reading(monkeypatch):
    monkeypatch.setattr(results, "_PAGE_ROWS", 1)
    stored = echoes([1, 2, 3])
    drain()
    values = counts_of(stored).results()
    assert next(values) == 1
    jobs_of(echo)[1].delete()
    with pytest.raises(MembersPruned, match="1 of the 3 members"):
        list(values)


def test_jobs_that_ended_at_one_instant_are_all_pruned():
    noop.enqueue_many({} for _ in range(25))
    Job.objects.update(state="done", finished_at=clock() - timedelta(seconds=1))
    bookmarks = {}
    assert [prune.prune_jobs(0, 10, None, bookmarks) for _ in range(3)] == [10, 10, 5]


@pytest.mark.parametrize("analyzed", [False, True])
def test_pruning_passes_kept_members_once_and_comes_back_for_them(analyzed):
    count, bookmarks, long_ago = 20_000, {}, clock() - timedelta(days=1)
    echoes(range(count), on_success=noop.using(queue="unserved"))
    first = jobs_of(echo).first().pk
    for start in range(0, count, 100):
        some = Job.objects.filter(pk__range=(first + start, first + start + 99))
        some.update(state="done", finished_at=long_ago + timedelta(seconds=start))
    settle_fully()
    if analyzed:
        sql("ANALYZE leasejobs_job")

    def prune_some():
        return prune.prune_jobs(0, 200, None, bookmarks)

    assert rows_or_steps(prune_some) < count / 4
    while bookmarks["done"].has_more:
        assert prune_some() == 0
    bookmarks["done"].began += 3600
    other = noop.enqueue()
    succeed(*take())
    backdate(other.pk, "finished_at")
    assert rows_or_steps(prune_some) < 500
    assert Job.objects.filter(state="done").count() == count

    succeed(*take(queue="unserved"))
    bookmarks["done"].began -= 3600 + count / 2000
    assert rows_or_steps(prune_some) < count
    assert jobs_of(echo).count() == count - 200

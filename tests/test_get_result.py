"""`Job.get_result`: what it gives, where it is refused, and what wakes it."""

import asyncio
import pickle
import threading
from datetime import date, timedelta

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from django_leasejobs import actions
from django_leasejobs.exceptions import InvalidOption, JobFailed
from django_leasejobs.models import Job
from django_leasejobs.results.listener import listener
from django_leasejobs.store import notify, results
from django_leasejobs.testing import drain
from tests.store.helpers import DEAD, RETRY, Elsewhere, open_transaction, record, sql, succeed, take
from tests.support.waiting import TIMEOUT, wait_for
from tests.testapp.jobs import by_hand
from tests.testapp.jobs.basics import echo, give_up, noop


@pytest.fixture
def committing(transactional_db):
    yield
    wait_for(lambda: not listener_threads())
    listener.reset()


@pytest.fixture
def never_polls(committing, settings):
    settings.LEASEJOBS = {"POLL": 3600}


@pytest.fixture
def looks(monkeypatch):
    """The ids of the jobs that waiters have read, once for each reading."""
    read, of_job = [], results.of_job

    def noted(job_id):
        found = of_job(job_id)
        read.append(job_id)
        return found

    monkeypatch.setattr(results, "of_job", noted)
    return read


def listener_threads():
    return [thread for thread in threading.enumerate() if thread.name == "leasejobs-results"]


def outcome_of(waiter):
    """The waiter's own timeout is longer, since it looks at the job once more when that ends."""
    wait_for(lambda: not waiter.is_alive(), TIMEOUT / 2)
    return waiter.result()


def waiter_for(job):
    return Elsewhere(lambda: job.get_result(TIMEOUT))


def wait_until_marked(count=1):
    wait_for(lambda: Job.objects.filter(has_waiter=True).count() == count)


def test_in_a_test_case_it_gives_the_result_after_drain_and_says_so_before(db):
    job, nothing = echo.enqueue(date(2027, 1, 31)), noop.enqueue()
    with pytest.raises(RuntimeError, match=r"is ready.*drain\(\)"):
        job.get_result(None)
    with pytest.raises(TimeoutError):
        job.get_result(0)
    drain()
    assert job.get_result(5) == async_to_sync(job.aget_result)(5) == date(2027, 1, 31)
    assert nothing.get_result(timedelta(seconds=5)) is None
    assert not listener_threads()


def test_a_dead_or_cancelled_job_raises_and_a_pruned_one_does_not_exist(db):
    dead, cancelled = give_up.enqueue("no such account"), noop.enqueue()
    actions.cancel(cancelled)
    drain(follow_retries=True)
    with pytest.raises(JobFailed, match=f"#{dead.pk} is dead: .*no such account") as caught:
        dead.get_result(5)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.job_id, copy.state, copy.error) == (dead.pk, "dead", dead.dead_letters.get().error)
    with pytest.raises(JobFailed, match="is cancelled"):
        cancelled.get_result(5)
    Job.objects.all().delete()
    with pytest.raises(Job.DoesNotExist, match="pruned"):
        dead.get_result(5)


@pytest.mark.parametrize("timeout", [-1, "5", float("nan"), True])
def test_a_bad_timeout_is_refused(db, timeout):
    with pytest.raises(InvalidOption, match="timeout"):
        noop.enqueue().get_result(timeout)


def test_it_is_refused_in_a_job_and_in_a_transaction_even_if_the_job_is_done(db):
    done = noop.enqueue()
    drain()
    with transaction.atomic(), pytest.raises(RuntimeError, match="in a transaction"):
        done.get_result(5)
    by_hand.waits_for.enqueue(done.pk)
    with pytest.raises(RuntimeError, match="inside a job"):
        drain()


def test_it_is_refused_in_a_transaction_however_that_began(committing):
    job = noop.enqueue()
    with transaction.atomic(), pytest.raises(RuntimeError, match="in a transaction"):
        async_to_sync(job.aget_result)(5)
    sql("BEGIN")
    try:
        with pytest.raises(RuntimeError, match="in a transaction"):
            job.get_result(5)
    finally:
        sql("ROLLBACK")


def test_a_timeout_leaves_the_job_alone_even_when_its_row_is_locked(committing):
    job = echo.enqueue(7)
    with (
        open_transaction(lambda: Job.objects.update(priority=1)),
        pytest.raises(TimeoutError, match="is ready after 300 ms"),
    ):
        job.get_result(0.3)
    drain()
    assert job.get_result(0) == 7


@pytest.mark.postgres
@pytest.mark.parametrize("end", ["done", "dead", "cancelled"])
def test_the_end_wakes_a_waiter_that_never_polls(never_polls, looks, end):
    job = noop.enqueue()
    waiter = waiter_for(job)
    wait_until_marked()
    seen = len(looks)
    record(*take(), RETRY)
    wait_for(lambda: len(looks) > seen)
    if end == "done":
        succeed(*take(), "7")
        assert outcome_of(waiter) == 7
        return
    record(*take(), DEAD) if end == "dead" else actions.cancel(job)
    with pytest.raises(JobFailed, match=f"is {end}"):
        outcome_of(waiter)


@pytest.mark.postgres
def test_many_async_waiters_share_one_listener(never_polls):
    jobs = [echo.enqueue(n) for n in range(30)]

    async def wait_for_all():
        waiters = asyncio.gather(*(job.aget_result(None) for job in jobs))
        await asyncio.to_thread(lambda: Elsewhere(lambda: wait_until_marked(30)).result())
        assert len(listener_threads()) == 1
        await sync_to_async(drain)()
        return await asyncio.wait_for(waiters, TIMEOUT)

    assert async_to_sync(wait_for_all)() == list(range(30))


@pytest.mark.postgres
def test_a_job_that_no_one_waits_for_sends_nothing_and_costs_no_statement(committing):
    _, awaited = noop.enqueue(), noop.enqueue()
    assert results.add_waiter(awaited.pk)
    taken = take()
    sql(f"LISTEN {notify.RESULT_CHANNEL}")
    try:
        with CaptureQueriesContext(connection) as statements:
            succeed(taken[0])
        Elsewhere(lambda: succeed(taken[1])).result()
        notices = connection.connection.notifies(timeout=TIMEOUT, stop_after=1)
        assert [notice.payload for notice in notices] == [str(awaited.pk)]
        assert len(statements) == 1
    finally:
        connection.close()


@pytest.mark.parametrize("listen", [None, False])
def test_polling_finds_an_end_that_was_not_announced(committing, settings, looks, listen):
    settings.LEASEJOBS = {"POLL": 0.05, "LISTEN": listen}
    job = noop.enqueue()
    waiter = waiter_for(job)
    wait_for(lambda: len(looks) > 3)
    Job.objects.update(state="done", result=7)
    assert outcome_of(waiter) == 7


@pytest.mark.postgres
def test_a_waiter_outlives_the_listeners_connection(never_polls):
    waiter = waiter_for(echo.enqueue(7))
    wait_until_marked()
    sql("""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
           WHERE datname = current_database() AND query LIKE 'LISTEN %'""")
    wait_for(lambda: not listener.listening)
    drain()
    assert outcome_of(waiter) == 7


def test_behind_a_pooler_it_polls_and_does_not_listen(pgbouncer, committing, looks, monkeypatch):
    job = echo.enqueue(7)
    with monkeypatch.context() as patch:
        for name, value in pgbouncer.database.items():
            patch.setitem(connection.settings_dict, name, value)
        waiter = waiter_for(job)
        wait_for(lambda: len(looks) > 1 and not listener_threads())
        drain()
        assert outcome_of(waiter) == 7
    assert Job.objects.get().has_waiter is None


def test_a_real_workers_results_reach_their_waiters(workers, committing):
    workers.start(wait=False)
    assert echo.enqueue([1, "two"]).get_result(TIMEOUT) == [1, "two"]
    assert by_hand.sweep.enqueue().get_result(TIMEOUT) is None
    with pytest.raises(JobFailed, match="no such account"):
        async_to_sync(give_up.enqueue().aget_result)(TIMEOUT)


def test_a_job_knows_when_it_was_enqueued_on_every_attempt(db):
    job = by_hand.when_enqueued.enqueue()
    drain(follow_retries=True)
    assert job.get_result(0) == Job.objects.get().enqueued_at

"""The database goes away, falls silent, or loses a reply."""

import pytest

from django_leasejobs.db import clock
from django_leasejobs.models import Failure, Job, Worker
from tests.store.helpers import backdate, open_transaction, sql, take
from tests.support.states import fresh, reaches, total
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics, outages
from tests.testapp.models import Effect

pytestmark = pytest.mark.postgres


def test_a_worker_outlives_an_outage_logs_once_and_writes_what_it_had_in_hand(
    own_postgres, workers, events
):
    job = basics.gated.enqueue()
    worker = workers.start("--lease=2")
    events.wait_for("started")
    own_postgres.crash()
    events.open("finish")
    worker.wait_for_output("done in")
    worker.wait_for_output("Waiting for it")
    own_postgres.start()
    assert reaches(job, "done").attempts == 1
    reaches(basics.noop.enqueue(), "done")
    assert worker.output.count("Waiting for it") == worker.output.count("is back") == 1


def test_the_first_worker_back_lets_the_others_renew(own_postgres, workers, events):
    job = basics.gated.enqueue()
    holder = workers.start()
    events.wait_for("started")
    first_back = workers.start("--queues=other")
    holder.freeze()
    # The outage has lasted for longer than the lease.
    first_back.freeze()
    sql("UPDATE leasejobs_job SET leased_until = now() - interval '2 minutes'")
    own_postgres.restart()
    first_back.thaw()
    reaches(basics.noop.using(queue="other").enqueue(), "done")
    assert (fresh(job).state, fresh(job).token) == ("leased", 1)
    holder.thaw()
    wait_for(lambda: fresh(job).leased_until > clock())
    events.open("finish")
    assert reaches(job, "done").attempts == 1


def test_a_worker_connects_anew_when_packets_are_swallowed(proxy, workers, events):
    worker = workers.start("--lease=3", "--concurrency=2", database=proxy.database)
    caught = outages.write_atomically.enqueue("caught", wait=True)
    events.wait_for("wrote")
    reaches(outages.write.enqueue("before"), "done")
    proxy.swallow()
    events.open("finish")
    assert reaches(outages.write.enqueue("after"), "done").failures == 0
    assert reaches(caught, "done").failures == 0
    assert Effect.objects.filter(job_id=caught.id).count() == 2
    assert "has not answered for 2 s" in worker.output


def test_a_worker_leaves_a_server_that_has_become_read_only(own_postgres, workers):
    def read_only(value):
        sql("SET default_transaction_read_only = off")
        sql(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        sql("SELECT pg_reload_conf()")

    worker = workers.start("--lease=2")
    sessions = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend'"
    before = set(sql(sessions))
    read_only("on")
    worker.wait_for_output("read-only transaction")
    wait_for(lambda: before - set(sql(sessions)))
    read_only("off")
    assert reaches(basics.noop.enqueue(), "done").failures == 0


def test_a_table_lock_is_waited_out_without_cutting_running_jobs(workers, events):
    job = outages.write.enqueue(wait=True)
    worker = workers.start("--lease=2")
    backend = events.wait_for("wrote")["backend"]
    with open_transaction(lambda: sql("LOCK TABLE leasejobs_job")):
        worker.wait_for_output("has not answered")
    worker.wait_for_output("is back")
    assert sql("SELECT 1 FROM pg_stat_activity WHERE pid = %s", [backend])
    events.open("finish")
    assert reaches(job, "done").attempts == 1


def test_a_claim_whose_reply_is_lost_expires_and_is_not_renewed(proxy, workers, events):
    job = basics.mark.enqueue(1)
    lost = proxy.drop_reply_to(b"state = 'leased', token = token + 1, attempts")
    workers.start("--lease=2", database=proxy.database)
    job = reaches(job, "done")
    assert lost.is_set()
    assert (job.failures, job.history.get().kind, len(events.all("ran"))) == (0, "expired", 1)


@pytest.mark.parametrize("statement", [b"state = 'done', result", b"INTO leasejobs_failure"])
def test_an_outcome_whose_reply_is_lost_is_stored_once(proxy, workers, statement):
    job = basics.flaky.enqueue(1)
    lost = proxy.drop_reply_to(statement)
    worker = workers.burst(database=proxy.database)
    assert lost.is_set()
    assert (fresh(job).state, fresh(job).attempts, Failure.objects.count()) == ("done", 2, 1)
    assert "lost its lease" not in worker.output


def test_an_atomic_job_whose_commit_goes_unanswered_has_its_effect_once(proxy, workers, events):
    workers.start(database=proxy.database)
    job = outages.write_atomically.enqueue(wait=True)
    events.wait_for("wrote")
    lost = proxy.drop_reply_to(b"COMMIT")
    events.open("finish")
    wait_for(lost.is_set)
    reaches(basics.noop.enqueue(), "done")
    assert (reaches(job, "done").attempts, Effect.objects.count()) == (1, 2)


def test_a_runner_keeps_its_connection_and_replaces_one_that_the_server_closed(workers, events):
    workers.start("--concurrency=1")
    for label in "ab":
        reaches(outages.write.enqueue(label), "done")
    [backend] = {event["backend"] for event in events.all("wrote")}
    sql("SELECT pg_terminate_backend(%s, 10000)", [backend])
    assert reaches(outages.write.enqueue("c"), "done").attempts == 1


def test_a_locked_row_stops_no_other_renewal_and_its_outcome_waits(workers, events):
    locked, free = basics.gated.enqueue(), basics.gated.enqueue()
    worker = workers.start("--lease=2")
    events.wait_for("started", count=2)
    with open_transaction(lambda: Job.objects.select_for_update().get(pk=locked.id)):
        frozen_at = fresh(locked).leased_until
        wait_for(lambda: clock() > frozen_at and fresh(free).leased_until > clock())
        events.open("finish")
        reaches(free, "done")
        assert fresh(locked).state == "leased"
    assert reaches(locked, "done").attempts == 1
    assert "lost its lease" not in worker.output


def test_a_stopping_worker_does_not_wait_for_ever_for_the_database(own_postgres, workers, events):
    basics.gated.enqueue()
    worker = workers.start("--grace=0")
    events.wait_for("started")
    assert Worker.objects.count() == 1
    own_postgres.stop()
    worker.signal(15)
    assert worker.wait() == 0
    assert "left to expire" in worker.output
    own_postgres.start()


def test_a_chore_that_keeps_failing_stops_no_other(workers):
    abandoned = basics.noop.enqueue()
    take()
    once = "INSERT INTO leasejobs_once (key, created_at, expires_at) VALUES ('k', %s, %s)"
    sql(once, ["2000-01-01"] * 2)
    sql("CREATE TABLE pin (once bigint REFERENCES leasejobs_once)")
    try:
        sql("INSERT INTO pin SELECT id FROM leasejobs_once")
        worker = workers.start()
        worker.wait_for_output("The chore 'prune_rows' failed")
        backdate(abandoned.id, "leased_until")
        assert reaches(abandoned, "done").attempts == 2
        assert "unavailable" not in worker.output
    finally:
        workers.close()
        sql("DROP TABLE pin")


def test_a_large_batch_of_outcomes_whose_reply_is_lost_is_stored_once(proxy, workers):
    basics.noop.enqueue_many([{}] * 3000)
    lost = proxy.drop_reply_to(b"least(least(10, ")
    worker = workers.burst("-v0", database=proxy.database)
    assert lost.is_set()
    assert set(Job.objects.values_list("state", "attempts")) == {("done", 1)}
    assert (total("done"), "lost its lease" in worker.output) == (3000, False)

"""The figures that the admin, the metrics and `status` show."""

import re

import pytest
from django.db import connection, connections
from django.test.utils import CaptureQueriesContext

from django_leasejobs import actions
from django_leasejobs.models import Job
from django_leasejobs.monitoring import Count, health, snapshot, take_snapshot, why
from tests.monitoring.helpers import HOUR, ago, dead, leased, waited, worker_row
from tests.testapp.jobs import basics, watched

pytestmark = pytest.mark.django_db


def test_each_queue_has_its_figures_and_the_oldest_comes_first():
    live = worker_row(["mail", "idle"])
    silent = worker_row(dead_for=60)
    worker_row(dead_for=60, stopped_at=ago(60))
    mail = basics.noop.using(queue="mail")
    oldest = waited(mail.enqueue())
    mail.enqueue()
    mail.using(delay=HOUR).enqueue_many([{}] * 3)
    watched.limited.using(queue="mail").enqueue_many([{}] * 4)
    leased(mail.enqueue())
    reporting = leased(mail.enqueue(), leased_by=live.name, progress_done=1, progress_total=4)
    leased(mail.enqueue(), -5)
    dead(mail.enqueue())
    dead(mail.enqueue(), 2 * HOUR)
    basics.noop.enqueue()
    actions.pause("held")

    now = snapshot()
    assert [(q.name, q.workers, q.paused, q.healthy) for q in now.queues] == [
        ("mail", 1, False, False),
        ("default", 0, False, True),
        ("held", 0, True, True),
        ("idle", 1, False, True),
    ]
    q = now.queues[0]
    assert (q.ready, q.scheduled, q.blocked) == (Count(2), Count(3), Count(4))
    assert (q.running, q.expired, q.dead, q.dead_last_hour) == (2, 1, Count(2), Count(1))
    assert q.oldest_job_id == oldest.pk
    assert [(w.name, w.live, w.jobs) for w in now.workers] == [
        (live.name, True, 1),
        (silent.name, False, 0),
    ]
    assert [job.percent for job in now.running] == [25, None]
    assert now.running[0].id == reporting.pk


def test_a_count_above_the_cap_says_that_it_is_not_exact(monkeypatch):
    monkeypatch.setattr(take_snapshot, "MAX_COUNTED", 100)
    basics.noop.enqueue_many([{}] * 100)
    assert str(snapshot().queues[0].ready) == "100"
    basics.noop.enqueue_many([{}] * 1130)
    connection.cursor().execute("ANALYZE leasejobs_job")
    assert str(snapshot().queues[0].ready) == {"sqlite": "100+"}.get(connection.vendor, "~1,200")


@pytest.mark.postgres
@pytest.mark.parametrize("analyzed", [False, True])
def test_only_a_few_jobs_are_read_however_many_there_are(configure, analyzed, monkeypatch):
    def rows_read():
        with connection.cursor() as cursor:
            cursor.execute("""
                SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
                WHERE relname LIKE 'leasejobs\\_job%%'""")
            return cursor.fetchone()[0]

    # Entries that earlier tests rolled back would be read once, and counted.
    connection.cursor().execute("TRUNCATE leasejobs_job")
    configure(MAX_DEPTH=10)
    worker_row()
    for handler in (basics.noop, basics.noop.using(delay=HOUR), watched.one_at_a_time):
        handler.enqueue_many({"account": n} for n in range(5000))
    if analyzed:
        connection.cursor().execute("ANALYZE leasejobs_job")
    before = rows_read()
    assert health().failing == ("depth",)
    assert 0 < rows_read() - before < 100
    monkeypatch.setattr(take_snapshot, "MAX_COUNTED", 1000)
    before = rows_read()
    snapshot()
    assert 3000 < rows_read() - before < 3200


def test_sqlite_answers_from_the_indexes_too():
    if connection.vendor != "sqlite":
        pytest.skip("needs SQLite")
    basics.noop.enqueue()
    watched.limited.enqueue()
    statements = []

    def record(execute, sql, params, *rest):
        statements.append((sql, params))
        return execute(sql, params, *rest)

    with connection.execute_wrapper(record):
        snapshot()
    steps = [
        step
        for sql, params in statements
        for *_, step in connection.cursor().execute(f"EXPLAIN QUERY PLAN {sql}", params).fetchall()
        if "leasejobs_job" in step
    ]
    assert any("leasejobs_job_waiting" in step for step in steps)
    # These indexes are partial: of running jobs, of watched ends, and of dead holders of lines.
    assert {step for step in steps if step.startswith("SCAN")} <= {
        "SCAN leasejobs_job USING INDEX leasejobs_job_leased",
        "SCAN leasejobs_job USING INDEX leasejobs_job_watched",
        "SCAN job USING INDEX leasejobs_job_dead_line",
    }


def test_reading_changes_nothing():
    job = waited(watched.limited.enqueue())
    with CaptureQueriesContext(connection) as queries:
        snapshot(), why(job)
    statements = [part for query in queries for part in query["sql"].split(";")]
    planner = {f"SET LOCAL {name} = off" for name in ("enable_bitmapscan", "enable_seqscan", "jit")}
    verbs = {part.split()[0].lstrip("(") for part in statements if part not in planner}
    assert verbs == {"SELECT", "WITH"}
    words = set(re.findall(r"[A-Z]+", " ".join(query["sql"] for query in queries)))
    assert words & {"SELECT", "INSERT", "UPDATE", "DELETE"} == {"SELECT"}
    assert Job.objects.get().state == "blocked"


def test_the_transaction_that_holds_up_vacuum_is_named(own_postgres, monkeypatch):
    other = connections.create_connection("default")
    try:
        other.cursor().execute("SET application_name = 'pg_dump'")
        other.cursor().execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 'private'")
        assert snapshot().old_transaction is None
        monkeypatch.setattr(take_snapshot, "OLD_SECONDS", 0)
        now = snapshot()
        pid = other.connection.info.backend_pid
        assert (now.old_transaction.pid, now.old_transaction.name) == (pid, "pg_dump")
        assert f"pg_terminate_backend({pid})" in str(now.old_transaction)
        assert "private" not in repr(now)
        assert now.health.ok
        other.cursor().execute("COMMIT")
        assert snapshot().old_transaction is None
    finally:
        other.close()

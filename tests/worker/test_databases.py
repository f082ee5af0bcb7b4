"""The ways in which projects set up their databases."""

import os
import shutil
import subprocess
from datetime import timedelta

import freezegun
import pytest
from django.db import connection, transaction

from django_leasejobs import actions
from django_leasejobs.db import clock
from django_leasejobs.models import DeadLetter, Job, Worker
from tests.store.helpers import sql
from tests.support.states import fresh
from tests.support.system import require
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics, outages
from tests.testapp.models import Effect

both_databases = pytest.mark.django_db(transaction=True, databases=["default", "other"])


def everything_works(workers, database):
    worker = workers.start("--lease=3", database=database)
    enqueue = "from tests.testapp.jobs.outages import write_once as w; w.enqueue('a'); "
    enqueue += "w.enqueue('a'); w.enqueue_many({'label': label} for label in 'abc')"
    assert workers.manage("shell", "-c", enqueue, database=database).wait() == 0
    outages.write_atomically.enqueue_many({"label": "atomic"} for _ in range(20))
    basics.flaky.using(delay=0.1).enqueue(1)
    basics.divide.enqueue(1)
    wait_for(lambda: not Job.objects.filter(finished_at=None).exists())
    assert (Job.objects.filter(state="done").count(), DeadLetter.objects.count()) == (24, 1)
    assert Effect.objects.count() == 23
    worker.signal(15)
    assert worker.wait() == 0
    assert "unavailable" not in worker.output
    return worker


def test_all_works_through_pgbouncer_in_transaction_mode(pgbouncer, workers):
    worker = everything_works(workers, pgbouncer.database)
    assert "behind a pooler, so this worker polls" in worker.output


@pytest.mark.postgres
@pytest.mark.parametrize(
    "options",
    [
        {"pool": {"min_size": 1, "max_size": 1, "timeout": 5}},
        {"server_side_binding": True, "prepare_threshold": 0},
    ],
    ids=["pool", "server_side_binding"],
)
def test_all_works_with_djangos_connection_options(workers, options):
    everything_works(workers, {"OPTIONS": connection.settings_dict["OPTIONS"] | options})


@pytest.mark.postgres
def test_notify_wakes_a_worker_that_would_not_poll_for_an_hour(workers):
    with freezegun.freeze_time("2100-01-01"):  # This must not keep the sender quiet until then.
        basics.noop.enqueue()
    workers.start(settings={"LEASEJOBS": {"POLL": 3600}})
    listens = "datname = current_database() AND query = 'LISTEN leasejobs'"
    wait_for(lambda: sql(f"SELECT 1 FROM pg_stat_activity WHERE {listens}"))
    sooner = 25  # than the worker looks anyway, which it does as it syncs the schedules
    for handler in (basics.noop, basics.noop.using(delay=0.2), basics.noop.using(queue="new")):
        with transaction.atomic():
            jobs = [handler.enqueue() for _ in range(3)]
        jobs += [handler.enqueue() for _ in range(3)]
        wait_for(lambda jobs=jobs: all(fresh(job).state == "done" for job in jobs), sooner)
    # Enough for the sender to fall quiet for longer, so that nothing announces the last of them.
    for _ in range(300):
        basics.noop.enqueue()
    wait_for(lambda: not Job.objects.filter(finished_at=None).exists(), sooner)


@both_databases
def test_no_read_goes_to_a_replica(workers, settings):
    settings.DATABASE_ROUTERS = ["tests.routers.ReadsFromReplica"]
    job = basics.divide.using(key="k").enqueue(1)
    assert basics.divide.using(key="k").enqueue(1).duplicate
    workers.burst(settings={"DATABASE_ROUTERS": settings.DATABASE_ROUTERS})
    job.refresh_from_db()
    assert (job.state, job.history.count(), job.dead_letters.get().job) == ("dead", 1, job)
    assert actions.replay(DeadLetter.objects.open()) == 1


@both_databases
@pytest.mark.parametrize(
    "choice",
    [{"LEASEJOBS": {"DATABASE": "other"}}, {"DATABASE_ROUTERS": ["tests.routers.JobsElsewhere"]}],
    ids=["setting", "router"],
)
def test_jobs_can_live_in_a_database_of_their_own(workers, settings, choice):
    for name, value in choice.items():
        setattr(settings, name, value)
    job, atomic = outages.write_once.enqueue("a"), outages.write_atomically.enqueue()
    refused = workers.manage("runjobs", "--burst", settings=choice)
    assert refused.wait() == 1
    assert "atomic=True" in refused.output
    workers.burst("--skip-checks", settings=choice)
    assert (fresh(job).state, fresh(job).checkpoint, Effect.objects.count()) == ("done", "a", 1)
    assert "atomic=True needs" in atomic.dead_letters.get().error
    assert not Job.objects.using("default").exists()


def test_workers_and_a_busy_web_process_share_the_database(workers, events):
    started = [workers.start(wait=False) for _ in range(3)]
    wait_for(lambda: Worker.objects.count() == 3)
    for n in range(150):
        with transaction.atomic():
            outages.write_atomically.enqueue(str(n))
            basics.mark.enqueue(n)
    wait_for(lambda: Job.objects.filter(state="done").count() == 300, 150)
    assert sorted(int(e.label) for e in Effect.objects.all()) == list(range(150))
    assert len(events.all("ran")) == 150
    assert [worker.returncode for worker in started] == [None] * 3


def test_a_locked_sqlite_file_ends_no_worker(workers):
    if connection.vendor != "sqlite":
        pytest.skip("is about SQLite")
    worker = workers.start("--lease=2", database={"OPTIONS": {"timeout": 0.1}})
    with transaction.atomic():
        job = basics.noop.enqueue()
        worker.wait_for_output("database is locked")
    wait_for(lambda: fresh(job).state == "done")


def test_an_atomic_job_that_waits_for_sqlites_lock_is_charged_nothing(workers, events):
    if connection.vendor != "sqlite":
        pytest.skip("is about SQLite")
    jobs = [outages.write_atomically.enqueue(wait=True) for _ in range(2)]
    worker = workers.start("--lease=2", database={"OPTIONS": {"timeout": 0.05}})
    events.wait_for("wrote")
    worker.wait_for_output("database is locked")
    events.open("finish")
    wait_for(lambda: all(fresh(job).state == "done" for job in jobs))
    assert [(fresh(job).attempts, job.history.count()) for job in jobs] == [(1, 0)] * 2


@pytest.mark.postgres
@pytest.mark.parametrize("hours", [-5, 5])
def test_a_workers_clock_changes_nothing(workers, events, hours):
    require("faketime")
    shown = subprocess.check_output([shutil.which("faketime"), "-f", "+0", "env"], text=True)
    preload = dict(line.split("=", 1) for line in shown.splitlines() if "=" in line)["LD_PRELOAD"]
    skew = {"LD_PRELOAD": preload, "FAKETIME": f"{hours:+}h", "DONT_FAKE_MONOTONIC": "1"}
    skew |= {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1", "PATH": os.environ["PATH"]}
    held = basics.gated.enqueue()
    workers.start("--concurrency=1")
    events.wait_for("started")
    workers.start(env=skew)
    future = basics.noop.using(delay=3600).enqueue()
    soon = outages.tell_time.using(delay=0.2).enqueue()
    wait_for(lambda: fresh(soon).state == "done")
    assert round((fresh(soon).result - clock().timestamp()) / 3600) == hours
    assert soon.run_at <= fresh(soon).finished_at < clock() < soon.run_at + timedelta(hours=1)
    assert (fresh(future).state, fresh(held).token) == ("scheduled", 1)


@pytest.mark.postgres
def test_several_workers_prune_promote_and_reclaim_at_once_while_claims_go_on(workers):
    for state, count in {"done": 40_000, "scheduled": 10_000, "leased": 1500}.items():
        sql(
            """INSERT INTO leasejobs_job (name, queue, state, args, kwargs, token, attempts,
                   enqueued_at, run_at, due_at, finished_at, leased_until)
               SELECT %(name)s, 'unserved', %(state)s, '[]', '{}', 1, 1, past, past, past,
                   CASE WHEN %(state)s = 'done' THEN past END,
                   CASE WHEN %(state)s = 'leased' THEN past END
               FROM generate_series(1, %(count)s), (SELECT now() - interval '30d') AS p (past)""",
            {"name": basics.noop.name, "state": state, "count": count},
        )
    basics.noop.enqueue_many([{}] * 2000)
    started = [workers.start("--queues=default", "-v0", wait=False) for _ in range(3)]
    states = (
        "SELECT queue, state, count(*), max(losses) FROM leasejobs_job GROUP BY 1, 2 ORDER BY 1"
    )
    expected = [("default", "done", 2000, 0), ("unserved", "ready", 11_500, 1)]
    wait_for(lambda: sql(states) == expected, 150, what=lambda: sql(states))
    assert not any("database" in worker.output for worker in started)

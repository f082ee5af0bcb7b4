"""What a failover does to a worker, as far as one server can show it. See also tests/cluster."""

from contextlib import contextmanager

import pytest
from django.core import checks
from django.db import connection

from django_leasejobs.db import clock
from django_leasejobs.db.connections import longest_connect, private_connection
from django_leasejobs.models import Job
from tests.store.helpers import sql, take
from tests.support.states import fresh, reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics, outages
from tests.testapp.models import Effect

pytestmark = pytest.mark.postgres


def sessions(condition):
    query = f"SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND {condition}"
    return {pid for (pid,) in sql(query)}


@contextmanager
def new_connections_are_read_only():
    """They stay so for good, like connections that have reached a standby."""
    database = connection.ops.quote_name(connection.settings_dict["NAME"])
    sql(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
    try:
        yield
    finally:
        sql(f"ALTER DATABASE {database} RESET default_transaction_read_only")


def test_no_connection_of_a_worker_stays_with_the_old_primary(workers):
    def listeners():
        return sessions("starts_with(query, 'LISTEN')")

    workers.start("--concurrency=1")
    old = wait_for(listeners)
    with new_connections_are_read_only():
        reaches(outages.read.enqueue(), "done")
    job = outages.write_atomically.enqueue()
    wait_for(lambda: fresh(job).finished_at)
    assert (fresh(job).state, fresh(job).attempts) == ("done", 1)

    # Only the coordinator finds out by itself, since LISTEN works on a read-only server.
    for pid in sessions("pid <> pg_backend_pid()") - old:
        sql("SELECT pg_terminate_backend(%s)", [pid])
    wait_for(lambda: listeners() and listeners() != old)


def test_a_worker_that_started_during_the_failover_lets_the_others_renew(workers):
    job = basics.noop.enqueue()
    take()
    sql("UPDATE leasejobs_job SET leased_until = now() - interval '2 minutes'")
    with new_connections_are_read_only():
        worker = workers.start(wait=False)
        worker.wait_for_output("Waiting for it")
        promoted = clock()
    assert (reaches(job, "done").history.get().failed_at - promoted).total_seconds() >= 3


def test_commits_that_wait_for_a_standby_cost_no_job_anything(own_postgres, workers, events):
    def standby(name):
        sql(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        sql("SELECT pg_reload_conf()")

    def waiting():
        return sessions("wait_event = 'SyncRep'")

    sql("SET synchronous_commit = local")
    running, committing = basics.gated.enqueue(), outages.write_atomically.enqueue(wait=True)
    worker = workers.start("--lease=2", "--concurrency=3")
    backend = events.wait_for("wrote")["backend"]
    events.wait_for("started")
    standby("missing")
    wait_for(waiting)
    worker.wait_for_output("has not answered")
    later = basics.noop.enqueue()
    events.open("finish")
    wait_for(
        lambda: backend in waiting() or sessions(f"pid = {backend} AND wait_event_type = 'Lock'")
    )
    # The worker ends each session that it gives up on, and claims nothing that it cannot hear of.
    for _ in range(2):
        abandoned = wait_for(lambda: waiting() - {backend})
        wait_for(lambda abandoned=abandoned: not abandoned & waiting())
    assert fresh(later).attempts == 0
    wait_for(lambda: backend in waiting())
    sql("SELECT pg_cancel_backend(%s)", [backend])  # The commit returns, with only a warning.
    standby("")
    for job in (running, committing, later):
        reaches(job, "done")
    assert set(Job.objects.values_list("attempts", "failures")) == {(1, 0)}
    assert Effect.objects.count() == 2


@pytest.mark.parametrize(
    ("given", "each", "in_all"),
    [
        ({"HOST": "a"}, 10, 10),
        ({"HOST": "a,b,c"}, 3, 9),
        ({"HOST": "", "OPTIONS": {"host": "a,b"}}, 3, 6),
        ({"HOST": "", "OPTIONS": {"hostaddr": "192.0.2.1,192.0.2.2"}}, 3, 6),
        ({"HOST": "a,b", "OPTIONS": {"connect_timeout": 7}}, 7, 14),
    ],
)
def test_a_dead_host_in_a_list_delays_each_connection_only_briefly(given, each, in_all):
    settings = connection.settings_dict | {"OPTIONS": {}} | given
    assert private_connection(20, settings).settings_dict["OPTIONS"]["connect_timeout"] == each
    assert longest_connect(settings, 20) == in_all


@pytest.mark.parametrize(
    ("host", "wanted", "warned"),
    [
        ("a", None, False),
        ("a,b", None, True),
        ("a,b", "any", True),
        ("a,b", "read-write", False),
        ("a,b", "primary", False),
    ],
)
def test_a_list_of_hosts_must_ask_for_the_primary(monkeypatch, host, wanted, warned):
    monkeypatch.setitem(connection.settings_dict, "HOST", host)
    monkeypatch.setitem(connection.settings_dict, "OPTIONS", {"target_session_attrs": wanted})
    found = [message.id for message in checks.run_checks(tags=["leasejobs"])]
    assert found == ["leasejobs.W096"] * warned

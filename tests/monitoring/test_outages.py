"""A probe gets its answer when the database is down or hangs, and a flood of them costs little."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction
from django.test import Client

from django_leasejobs.db import clock
from django_leasejobs.monitoring import probes
from tests.monitoring.helpers import BEARER, leasejobs, problems, waited
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics

LIVE = "/leasejobs/health/live/"


@pytest.fixture
def through(transactional_db):
    """Send new connections elsewhere. The test's own stays as it is."""

    def through(database):
        connection.ensure_connection()
        for key, value in database.items():
            patch.setitem(connection.settings_dict, key, value)

    with pytest.MonkeyPatch.context() as patch:
        yield through


def sessions(condition="true"):
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_stat_clear_snapshot()")
        cursor.execute(f"""
            SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
              AND pid <> pg_backend_pid() AND backend_type = 'client backend' AND {condition}""")
        return cursor.fetchone()[0]


def test_database_down_and_back(own_postgres, admin_client, monkeypatch, caplog):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    client = Client()
    assert problems(client) == []
    own_postgres.stop()
    assert problems(client, "?check=age&queue=mail") == [("database", "unreachable")]
    for path in (LIVE, "/leasejobs/health/"):
        response = admin_client.get(path)
        assert (response.status_code, response.json()) == (
            503,
            {"status": "failing", "failing": ["database"]},
        )
    assert client.get("/leasejobs/metrics/", headers=BEARER).status_code == 503
    assert admin_client.get("/leasejobs/metrics/").status_code == 401
    for subcommand in (["health"], ["status"], ["why", 1], ["pause", "mail"]):
        status, output = leasejobs(*subcommand)
        assert status == 1
        assert "The database is unavailable" in output
    assert caplog.text.count("A health probe failed") == 3  # Once for each URL.
    own_postgres.start()
    wait_for(lambda: problems(client) == [])


@pytest.mark.parametrize("connected", [True, False])
def test_database_that_hangs(client, proxy, through, connected):
    # Options under which a request's own connection would wait for ever.
    options = {"sslmode": "disable", "connect_timeout": 0, "pool": {"timeout": 3600}}
    through(proxy.database | {"OPTIONS": options})
    if connected:
        assert problems(client) == []
    proxy.swallow(new=True)
    [(check, code)] = problems(client)
    assert check == "database"
    assert code == "timeout" or (code == "unreachable" and not connected)
    proxy.restore()
    wait_for(lambda: problems(client) == [])


def test_a_dropped_connection_is_no_outage_and_an_idle_one_is_closed(client, proxy, through):
    since = clock().isoformat()  # An earlier test's thread may have left a session.
    through(proxy.database)
    assert problems(client) == []
    proxy.cut()
    assert problems(client) == []
    assert proxy.accepted == 2
    wait_for(lambda: sessions(f"backend_start > '{since}'") == 0)


@pytest.mark.postgres
def test_a_locked_table_fails_health_but_not_liveness_and_leaves_no_session(transactional_db):
    with transaction.atomic():
        connection.cursor().execute("LOCK leasejobs_job")
        assert problems(Client()) == [("database", "timeout")]
        assert Client().get(LIVE).status_code == 200
        wait_for(lambda: sessions("wait_event_type = 'Lock'") == 0)
    assert problems(Client()) == []


def test_missing_tables_are_named(transactional_db, client):
    connection.cursor().execute("ALTER TABLE leasejobs_queue RENAME TO not_yet")
    try:
        assert problems(client) == [("database", "not_migrated")]
        assert client.get(LIVE).status_code == 200
    finally:
        connection.cursor().execute("ALTER TABLE not_yet RENAME TO leasejobs_queue")


def test_it_works_through_a_pooler_with_server_side_binding(client, pgbouncer, through):
    options = pgbouncer.database.get("OPTIONS", {}) | {"server_side_binding": True}
    waited(basics.noop.enqueue())
    through(pgbouncer.database | {"OPTIONS": options})
    assert problems(client) == [("age", "no_worker")]
    assert client.get("/leasejobs/metrics/", headers=BEARER).status_code == 200


def test_an_occasional_probe_is_fresh_and_a_flood_shares_answers(transactional_db, monkeypatch):
    # The clock stands still, so that the whole flood falls in one interval.
    monkeypatch.setattr(probes, "monotonic", lambda: 1000.0)
    reads = iter(range(1000))
    probe = probes.Probe(lambda: next(reads))
    assert [probe(), probe(), probe()] == [0, 1, 2]
    with ThreadPoolExecutor(8) as pool:
        assert max(pool.map(lambda _: probe(), range(500))) == 9
    monkeypatch.setattr(probes, "monotonic", lambda: 1001.0)
    assert probe() == 10


def test_during_a_hang_only_one_request_waits(transactional_db):
    entered, release = threading.Semaphore(0), threading.Event()
    # The deadline leaves time to connect, or the first read would never be entered.
    probe = probes.Probe(lambda: entered.release() or release.wait(60), deadline=2)
    assert probe().problem.code == "timeout"
    probe._deadline = 60
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(probe)
        assert all(entered.acquire(timeout=60) for _ in range(2))
        assert probe().problem.code == "timeout"
        assert not waiting.done()
        release.set()
        assert waiting.result() is True

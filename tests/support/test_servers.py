"""The faults that the harness stages really happen: other tests would pass without them."""

import select

import psycopg
import pytest
from django.db import OperationalError, connection

from tests.testapp.models import Effect

INSERT = "INSERT INTO testapp_effect (label) VALUES ('sent')"


def connect(via, **options):
    given = connection.settings_dict | via.database
    return psycopg.connect(
        host=given["HOST"],
        port=given["PORT"],
        dbname=given["NAME"],
        user=given["USER"],
        password=given["PASSWORD"],
        autocommit=True,
        **given["OPTIONS"] | options,
    )


def is_silent(client):
    return not select.select([client.fileno()], [], [], 0.2)[0]


def test_own_server_keeps_commits_through_a_crash_and_a_restart(own_postgres):
    Effect.objects.create(label="committed")
    own_postgres.crash()
    with pytest.raises(OperationalError):
        Effect.objects.count()
    own_postgres.start()
    assert "automatic recovery in progress" in own_postgres.log
    own_postgres.restart()
    assert own_postgres.log.count("automatic recovery in progress") == 1
    assert Effect.objects.get().label == "committed"


def test_pgbouncer_shares_a_server_connection_between_clients(pgbouncer):
    with connect(pgbouncer) as first, connect(pgbouncer) as second:
        backends = {c.execute("SELECT pg_backend_pid()").fetchone() for c in (first, second)}
    assert len(backends) == 1


def test_proxy_cuts_open_connections(proxy):
    with connect(proxy) as client:
        client.execute("SELECT 1")
        proxy.cut()
        with pytest.raises(psycopg.OperationalError):
            client.execute("SELECT 1")


def test_proxy_swallows_open_connections_and_serves_new_ones(proxy):
    with connect(proxy) as old:
        proxy.swallow()
        old.pgconn.send_query(INSERT.encode())
        with connect(proxy) as new:
            assert new.execute("SELECT 1").fetchone() == (1,)
        assert is_silent(old)
        assert not Effect.objects.exists()
        old.close()


def test_proxy_swallows_new_connections_until_restored(proxy):
    proxy.swallow(new=True)
    with pytest.raises(psycopg.errors.ConnectionTimeout):
        connect(proxy, connect_timeout=2)
    proxy.restore()
    with connect(proxy) as client:
        assert client.execute("SELECT 1").fetchone() == (1,)


def test_proxy_loses_one_reply_after_the_write_has_committed(proxy):
    lost = proxy.drop_reply_to(b"INSERT")
    with connect(proxy) as client:
        client.execute("SELECT 1")
        with pytest.raises(psycopg.OperationalError):
            client.execute(INSERT + " RETURNING repeat('x', 1000000)")
    assert lost.is_set()
    assert Effect.objects.count() == 1
    with connect(proxy) as client:
        assert client.execute(INSERT).rowcount == 1


def test_proxy_can_stay_silent_after_a_lost_reply(proxy):
    lost = proxy.drop_reply_to(b"INSERT", cut=False)
    with connect(proxy) as client:
        client.pgconn.send_query(INSERT.encode())
        assert lost.wait(60)
        assert Effect.objects.count() == 1
        assert is_silent(client)
        client.close()

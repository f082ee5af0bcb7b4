"""Fixtures for every test. support/plugin.py chooses the database."""

import pytest
from django.core.management import call_command
from django.db import connection, connections

from tests.support.events import VARIABLE, Events
from tests.support.pgbouncer import PgBouncer
from tests.support.postgres import Server
from tests.support.proxy import Proxy
from tests.support.system import missing
from tests.support.workers import Workers
from tests.testapp import celery_app
from tests.testapp.jobs import console, flows, lines

# These start many processes, so the README's command leaves them out. `pytest` alone runs them.
SLOW = (
    "tests/worker/",
    "tests/admin/test_admin_browser.py",
    "tests/admin/test_admin_as_an_operator.py",
    "tests/batches/test_races.py",
    "tests/schedules/test_with_workers.py",
    "tests/test_demo.py",
)
# The heart of the worker stays in.
NEVER_SLOW = tuple(f"tests/worker/test_{name}.py" for name in ("main_path", "crashes", "leases"))


def pytest_itemcollected(item):
    if item.nodeid.startswith(SLOW) and not item.nodeid.startswith(NEVER_SLOW):
        item.add_marker("slow")
    if {"own_postgres", "pgbouncer", "proxy"} & set(getattr(item, "fixturenames", ())):
        item.add_marker("postgres")


@pytest.fixture(scope="session")
def django_db_modify_db_settings(tmp_path_factory):
    """Keep SQLite in files, which workers can share. PostgreSQL's names are unique already."""
    for database in connections.all():
        if database.vendor == "sqlite":
            path = tmp_path_factory.mktemp("database") / f"{database.alias}.sqlite3"
            database.settings_dict["TEST"]["NAME"] = str(path)


@pytest.fixture(autouse=True)
def _fresh_handlers():
    """Empty what handlers keep in this process, so that no test inherits a broken step."""
    for module in (celery_app, flows):
        module.calls.clear()
        module.broken.clear()
    console.CALLS.clear()
    lines.ran.clear()


@pytest.fixture
def events(tmp_path_factory, monkeypatch):
    """Read what handlers `emit`, and open their gates."""
    directory = tmp_path_factory.mktemp("events")
    monkeypatch.setenv(VARIABLE, str(directory))
    return Events(directory)


@pytest.fixture
def workers(transactional_db, events, tmp_path_factory):
    """Start real workers on this test's database. None outlives the test."""
    workers = Workers(tmp_path_factory.mktemp("workers"))
    yield workers
    workers.close()


@pytest.fixture
def own_postgres(transactional_db):
    """A `Server` to stop and crash. For this test it holds the default database, migrated.

    Models and `workers` use it without being told, and the test's connection comes back by itself
    after an outage. List it before `proxy` or `pgbouncer` to put those in front of it.
    """
    shared = dict(connection.settings_dict)
    with Server(on_stop=connections["default"].close) as server:
        connection.close()
        connection.settings_dict.update(server.database)
        try:
            call_command("migrate", run_syncdb=True, verbosity=0)
            yield server
        finally:
            connection.close()
            connection.settings_dict.update(shared)


@pytest.fixture
def proxy(transactional_db):
    """A `Proxy` to this test's database: `workers.start(database=proxy.database)`."""
    host, port = connection.settings_dict["HOST"], connection.settings_dict["PORT"]
    if not host or host.startswith("/"):
        missing("a PostgreSQL URL with a TCP address")
    with Proxy(host, port or 5432) as proxy:
        yield proxy


@pytest.fixture
def pgbouncer(transactional_db):
    """A `PgBouncer` for this test's database: `workers.start(database=pgbouncer.database)`."""
    connection.ensure_connection()
    info = connection.connection.info
    upstream = {"HOST": info.host, "PORT": info.port, "USER": info.user, "PASSWORD": info.password}
    with PgBouncer(upstream) as bouncer:
        yield bouncer

"""No result depends on the server's settings, the role's sight or the engine's name."""

import sys
from datetime import UTC, datetime
from types import ModuleType

import psycopg
import pytest
from django.core import checks
from django.db import OperationalError, connection, transaction
from django.db.backends.postgresql.base import DatabaseWrapper

from django_leasejobs import monitoring, once
from django_leasejobs.db import database, session
from django_leasejobs.db.connections import longest_connect, worker_settings
from django_leasejobs.db.errors import is_locked
from django_leasejobs.db.time_limits import read_in_time, within
from django_leasejobs.models import Job
from django_leasejobs.store import once as once_keys
from tests.store.helpers import (
    DEAD,
    Elsewhere,
    open_transaction,
    record,
    sql,
    succeed,
    take,
    wait_for_lock_waiter,
)
from tests.support.states import reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import effects
from tests.testapp.jobs.basics import echo, keyed, noop

pytestmark = pytest.mark.postgres


@pytest.fixture
def dba(transactional_db):
    """Give the database a default for new sessions, the test's own included."""
    name = connection.settings_dict["NAME"]

    def set_default(setting, value):
        sql(f"ALTER DATABASE {name} SET {setting} = '{value}'")
        connection.close()

    yield set_default
    sql(f"ALTER DATABASE {name} RESET ALL")
    connection.close()


def shown(setting):
    return sql(f"SHOW {setting}")[0][0]


def warnings():
    return {m.id: m.msg for m in checks.run_checks(tags=["database"], databases=["default"])}


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("extra_float_digits", "0"),
        ("extra_float_digits", "-5"),
        ("DateStyle", "SQL, DMY"),
        ("DateStyle", "German"),
        ("IntervalStyle", "sql_standard"),
        ("TimeZone", "Asia/Kathmandu"),
        ("standard_conforming_strings", "off"),
        ("client_encoding", "LATIN1"),
        ("default_transaction_isolation", "serializable"),
        ("transform_null_equals", "on"),
        ("lock_timeout", "1min"),
    ],
)
def test_jobs_are_stored_claimed_and_finished_alike(dba, setting, value):
    dba(setting, value)
    text, when = "it's \\n 100% \u20ac\n", datetime(2020, 3, 4, 5, 6, 7, 123456, UTC)
    first = keyed.using(run_at=when).enqueue(text)
    assert keyed.enqueue(text).id == first.id
    assert echo.using(run_at=when).enqueue_many([{"value": text}] * 2) == 2
    [one] = take(1)
    # A position that was rounded up would pass over the jobs that share its instant.
    two, three = take(after=one.position)
    assert one.run_at == when.timestamp()
    assert (succeed(one), succeed(two, '"\\\\"'), len(record(three, DEAD))) == (1, 1, 1)
    jobs = list(Job.objects.order_by("id"))
    assert [job.run_at for job in jobs] == [when] * 3
    assert (jobs[0].args, jobs[1].kwargs, jobs[1].result) == ([text], {"value": text}, "\\")
    assert jobs[0].enqueued_at == first.enqueued_at
    assert [queue.name for queue in monitoring.snapshot().queues] == ["default"]


@pytest.mark.parametrize(("limit", "expected"), [("900ms", "900ms"), ("1d", "5s"), ("0", "5s")])
def test_a_limit_of_the_server_is_lowered_but_never_raised(dba, limit, expected):
    db = database()
    dba("lock_timeout", limit)
    read = "SELECT current_setting('lock_timeout')"
    assert db.write(read, lock_timeout=5) == [(expected,)]
    with transaction.atomic():
        assert db.write(read, lock_timeout=5) == [(expected,)]
        assert shown("lock_timeout") == limit
    dba("idle_in_transaction_session_timeout", limit)
    with db.transaction(idle=5):
        assert shown("idle_in_transaction_session_timeout") == expected
    assert read_in_time(lambda: shown("idle_in_transaction_session_timeout"), 2.5) == expected
    dba("statement_timeout", limit)
    with within(5):
        assert shown("statement_timeout") == expected
    assert read_in_time(lambda: shown("statement_timeout"), 4.5) == expected


def test_a_wait_for_a_lock_ends_as_such_under_a_short_statement_timeout(dba):
    dba("statement_timeout", "1s")
    held = open_transaction(lambda: once_keys.take(database(), "k", None, None))
    with held, pytest.raises(OperationalError, check=is_locked):
        once_keys.take(database(), "k", None, 5)


def test_a_duplicate_that_commits_meanwhile_is_a_duplicate_at_any_isolation(dba):
    dba("default_transaction_isolation", "repeatable read")
    with open_transaction(lambda: keyed.enqueue(1)):
        second = Elsewhere(lambda: keyed.enqueue(1))
        wait_for_lock_waiter()
    assert second.result().duplicate


def test_our_transactions_are_read_committed_and_the_projects_are_left_alone(dba):
    dba("default_transaction_isolation", "repeatable read")
    with database().transaction():
        assert shown("transaction_isolation") == "read committed"
    with once("k"):
        assert shown("transaction_isolation") == "repeatable read"


def test_twins_of_once_both_finish_under_repeatable_read(dba, workers, events):
    dba("default_transaction_isolation", "repeatable read")
    twins = [effects.twin.enqueue(name) for name in "ab"]
    workers.start()
    events.wait_for("inside")
    wait_for_lock_waiter()
    events.open("finish")
    assert sorted(reaches(job, "done").result for job in twins) == [False, True]


def test_the_check_names_the_servers_settings_that_can_fail_a_job(dba):
    assert warnings() == {}
    dba("default_transaction_isolation", "repeatable read")
    dba("idle_in_transaction_session_timeout", "20s")
    assert "REPEATABLE READ" in warnings()["leasejobs.W020"]
    assert "20 seconds" in warnings()["leasejobs.W021"]


def test_an_engine_gets_its_timeouts_under_any_name(monkeypatch):
    module = ModuleType("house_engine.base")
    module.DatabaseWrapper = type("DatabaseWrapper", (DatabaseWrapper,), {})
    for name in ("house_engine.base", "not_sqlite.base"):
        monkeypatch.setitem(sys.modules, name, module)
    for engine in ("house_engine", "not_sqlite"):
        settings = {"ENGINE": engine, "HOST": "one,two", "OPTIONS": {}}
        assert worker_settings(settings, 10)["OPTIONS"]["connect_timeout"] == 3
        assert longest_connect(settings, 10) == 6
    assert worker_settings({"ENGINE": "absent.postgresql", "OPTIONS": {}}, 10)["OPTIONS"] == {}


def test_a_worker_never_opens_the_projects_pool(workers, settings):
    options = {"pool": {"min_size": 12}, "application_name": "pooled"}
    apps = [*settings.INSTALLED_APPS, "django.contrib.postgres"]
    workers.start(database={"OPTIONS": options}, settings={"INSTALLED_APPS": apps})
    sessions = """SELECT query FROM pg_stat_activity
                  WHERE application_name = 'pooled' AND datname = current_database()"""
    wait_for(lambda: ("LISTEN leasejobs",) in sql(sessions))
    reaches(noop.enqueue(), "done")
    assert len(sql(sessions)) <= 3  # The coordinator, its listener and the project process.


@pytest.fixture
def ordinary_role(transactional_db):
    """A role that may use our tables, and nothing else."""
    role = f"{connection.settings_dict['NAME']}_ordinary"
    sql(f"CREATE ROLE {role}; GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
    yield role
    sql(f"RESET ROLE; DROP OWNED BY {role}; DROP ROLE {role}")


def test_a_role_with_no_rights_to_sequences_can_enqueue_many_keys(ordinary_role):
    sql(f"SET ROLE {ordinary_role}")
    assert keyed.enqueue_many({"account": n} for n in (2, 1, 2)) == 2
    assert warnings() == {}


def test_an_ordinary_role_is_not_told_to_end_a_vacuum(own_postgres):
    slow = "autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1"
    sql(f"CREATE TABLE big WITH ({slow}) AS SELECT generate_series(1, 200000) AS n")
    sql("DELETE FROM big; CREATE ROLE ordinary")
    sql("ALTER SYSTEM SET autovacuum_naptime = 1")
    sql("ALTER SYSTEM SET autovacuum = on")
    sql("SELECT pg_reload_conf()")
    connection.close()  # Its statistics are then sent at once.
    wait_for(lambda: sql("SELECT 1 FROM pg_stat_activity WHERE query LIKE 'autovacuum%big%'"))
    for _ in range(5):
        noop.enqueue()
    sql("SET ROLE ordinary")
    assert session.oldest_snapshot(0, 1) is None
    with psycopg.connect(**connection.get_connection_params()) as other:
        other.execute("SELECT pg_current_xact_id()")
        assert session.oldest_snapshot(0, 0)[2] == other.info.backend_pid

"""Nothing that a job leaves on its thread, its connections or their sessions reaches another."""

import secrets

import pytest
from django.db import connection

from django_leasejobs.db.session_changes import StatementReader
from django_leasejobs.models import Job
from tests.support.pgbouncer import PgBouncer
from tests.support.states import fresh, reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import leftovers
from tests.testapp.jobs.leftovers import value

SET_UP = {"SET_UP_CONNECTIONS": True}
CLEAN_THREAD = {
    "users": [],
    "stack": [],
    "precision": 28,
    "loop or profiler": False,
    "tenant": None,
    "wrappers": 1,
    "project": "set up",
    "settings": False,
}
STATEMENTS = [
    "SET statement_timeout = 9000",
    "/* a; comment */ set lock_timeout = 1",
    "SELECT 1; RESET ALL",
    "SET TIME ZONE 'Asia/Tokyo'",
    "SET search_path = pg_catalog",
    "SET search_path = pg_catalog, public",
    "SET ROLE pg_monitor",
    "RESET ROLE",
    "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY",
    "SELECT pg_try_advisory_lock_shared(5)",
    "CREATE TEMP TABLE scratch (n int)",
    "SELECT 1 AS n INTO TEMPORARY scratch",
    "LISTEN left_behind",
    "DECLARE kept CURSOR WITH HOLD FOR SELECT 1",
    "PREPARE kept AS SELECT 1",
    "DO $$ BEGIN PERFORM pg_advisory_lock(5); END $$",
    "BEGIN; SELECT pg_advisory_lock(5)",
    "SELECT calls_the_locker()",
]


def execute(sql):
    connection.cursor().execute(sql)


@pytest.fixture
def owner(transactional_db):
    """A role for `assume_role`, and functions that take a lock which no statement shows."""
    name = f"owner_{secrets.token_hex(4)}"
    execute(f"""
        CREATE ROLE {name} SUPERUSER;
        CREATE FUNCTION locker() RETURNS void LANGUAGE sql AS 'SELECT pg_advisory_lock(5)';
        CREATE FUNCTION calls_the_locker() RETURNS void LANGUAGE sql AS 'SELECT locker()'""")
    yield name
    execute(f"DROP FUNCTION calls_the_locker, locker; DROP OWNED BY {name}; DROP ROLE {name}")


def test_a_job_finds_its_thread_and_its_wrapper_as_the_project_set_them_up(workers):
    looks = {}
    for round_number in range(2):
        for what in leftovers.ON_THE_THREAD:
            leftovers.leave.enqueue(what, fail=bool(round_number))
            looks[what, round_number] = leftovers.look_at_thread.enqueue("__init__" in what)
    workers.burst("--concurrency=1", settings=SET_UP)
    assert {key: fresh(job).result for key, job in looks.items()} == dict.fromkeys(
        looks, CLEAN_THREAD
    )
    assert Job.objects.filter(state="dead").count() == len(leftovers.ON_THE_THREAD)


@pytest.mark.postgres
@pytest.mark.django_db(transaction=True, databases=["default", "other"])
@pytest.mark.parametrize("pooled", [False, True])
def test_a_job_finds_its_sessions_as_the_project_set_them_up(owner, workers, pooled):
    ways = [*STATEMENTS, *leftovers.IN_THE_SESSION]
    if not pooled:  # A session that has once had this name shows it as empty for good.
        ways.append("SELECT set_config('app.tenant', 'a', false)")
    first, looks, left = leftovers.look_at_session.enqueue(), {}, []
    for what in ways:
        left.append(leftovers.leave.enqueue(what))
        looks[what] = leftovers.look_at_session.enqueue()
    options = {"OPTIONS": {"assume_role": owner, "application_name": "shop"}}
    if pooled:
        with PgBouncer(connection.settings_dict, pool_size=1) as bouncer:
            workers.burst("--concurrency=1", settings=SET_UP, database=bouncer.database | options)
    else:
        workers.burst("--concurrency=1", settings=SET_UP, database=options)
    clean = fresh(first).result
    assert (clean["role"], clean["lock_timeout"], clean["left"]) == (owner, "7s", 0)
    assert {what: fresh(job).result for what, job in looks.items()} == dict.fromkeys(ways, clean)
    assert {fresh(job).state for job in left} == {"done"}


def test_a_pragma_ends_with_its_job(workers):
    if connection.vendor != "sqlite":
        pytest.skip("needs SQLite")
    leftovers.leave.enqueue("PRAGMA foreign_keys = OFF")
    leftovers.leave.enqueue("PRAGMA synchronous = FULL")
    asks = [leftovers.ask.enqueue(f"PRAGMA {name}") for name in ("foreign_keys", "synchronous")]
    workers.burst("--concurrency=1")
    assert [fresh(job).result for job in asks] == [1, 0]


@pytest.mark.postgres
def test_a_job_that_left_nothing_keeps_the_connection_and_pays_no_round_trip(workers):
    jobs = [leftovers.ordinary.enqueue(f"key {n}") for n in range(5)]
    last = leftovers.ask.enqueue("SELECT pg_backend_pid()")
    workers.start("--concurrency=1")
    session = reaches(last, "done").result
    assert {fresh(job).result for job in jobs} == {session}
    latest = value(f"SELECT query FROM pg_stat_activity WHERE pid = {session}")
    assert latest == "SELECT pg_backend_pid()"


@pytest.mark.postgres
def test_a_tenant_of_django_tenants_ends_with_its_job(workers):
    execute("""
        CREATE SCHEMA a; CREATE TABLE a.owner AS SELECT 'a' AS who;
        CREATE TABLE public.owner AS SELECT 'public' AS who""")
    try:
        jobs = [leftovers.as_tenant.enqueue(schema) for schema in ["a", None] * 3]
        workers.burst("--concurrency=1", database={"ENGINE": "django_tenants.postgresql_backend"})
    finally:
        execute("DROP SCHEMA a CASCADE; DROP TABLE public.owner")
    owners, raw_paths, sessions = zip(*(fresh(job).result for job in jobs), strict=True)
    assert owners == ("a", "public") * 3
    assert set(raw_paths[1:]) == {'"$user", public'}
    assert len(set(sessions[1:])) == 1


@pytest.mark.postgres
def test_the_connections_of_a_handlers_threads_end_with_those_threads(workers):
    ended = [leftovers.query_from_threads.enqueue(how) for how in ("pool", "thread")]
    ended.append(leftovers.query_from_executor.enqueue())
    kept = [leftovers.query_from_threads.enqueue("long-lived") for _ in range(2)]
    workers.start("--concurrency=1")
    [session] = reaches(kept[1], "done").result
    closed = [pid for job in ended for pid in fresh(job).result]
    count = "SELECT count(*) FROM pg_stat_activity WHERE pid = ANY(ARRAY{})".format
    wait_for(lambda: value(count(closed)) == 0)
    assert (fresh(kept[0]).result, value(count([session]))) == ([session], 1)


@pytest.mark.parametrize(
    ("sql", "change"),
    [
        ('UPDATE "t" SET "temp" = %s, "listen" = \'; SET x\'', None),
        ("INSERT INTO temperature VALUES (1) ON CONFLICT (n) DO UPDATE SET n = 2", None),
        ("SET LOCAL x = 1; SET CONSTRAINTS ALL DEFERRED;", None),
        ("SELECT set_config('a', coalesce(%s, ''), true), pg_advisory_xact_lock(1)", None),
        ("-- it's a comment\n(SELECT 1)", None),
        ("SELECT set_config('a', 'b', true), set_config(%s, %s, %s)", "setting"),
        ("SELECT E'\\''; SET x = 'y'", "setting"),
        ("SET search_path = a; SET x = 1", "setting"),
        ("SET search_path = 'a'", "search_path"),
        ("CALL anything()", "other"),
        ("INSERT INTO audited VALUES (1)", "other"),
        ("SELECT tidy()", None),
    ],
)
def test_statements_that_may_change_a_session_are_told_from_others(sql, change):
    routines = [
        ("audited", "audit"),
        ("audit", "BEGIN SET app.seen = 1; RETURN NEW; END"),
        ("tidy", "BEGIN SET LOCAL x = 1; UPDATE t\nSET n = 1; END"),
    ]
    assert StatementReader(routines).change(sql) == change

"""Exactly the stale holder's transaction is ended, and only once its lease is gone."""

from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from django.db import connection

from django_leasejobs.db import stale_transactions
from django_leasejobs.db.connections import private_connection
from django_leasejobs.db.postgres import Postgres
from django_leasejobs.models import Job
from django_leasejobs.store import leases
from django_leasejobs.store.claim import ClaimingWorker
from django_leasejobs.worker.chores import take_over_leases
from django_leasejobs.worker.leases.held_leases import HeldLeases
from tests.store.helpers import backdate, sql, take
from tests.support.states import LONG_GRACE, LONG_LEASE, reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import effects
from tests.testapp.jobs.basics import noop
from tests.testapp.models import Effect

pytestmark = pytest.mark.postgres

LOCK_JOB = "UPDATE leasejobs_job SET result = '1'"


@pytest.fixture
def opened(transactional_db):
    """Open a transaction in another session, as the holder of a lease would. Return its pid."""
    with ExitStack() as stack:

        def open_one(lease, *statements, schema="public", release=2):
            other = stack.enter_context(closing(private_connection(10)))
            db = Postgres(other)
            db.write(f"SET search_path = {schema}", "BEGIN")
            if lease and release == 1:
                db.write("SET LOCAL application_name = 'leasejobs job {} token {}'".format(*lease))
            elif lease:
                db._begin(60, stale_transactions.tag_for(db, *lease), read_committed=False)
            db.write("SELECT 1", *statements)
            return other.connection.info.backend_pid

        yield open_one


@pytest.fixture
def second_installation(transactional_db):
    sql("CREATE SCHEMA second; CREATE TABLE second.leasejobs_job (id bigint)")
    yield "second"
    sql("DROP SCHEMA second CASCADE")


@pytest.fixture
def expired(transactional_db):
    noop.enqueue()
    [claim] = take()
    backdate(claim.id, "leased_until")
    return claim


def reclaim():
    held = HeldLeases(ClaimingWorker("taker", 30))
    config = SimpleNamespace(lease=1)
    context = SimpleNamespace(leases=held, config=config, options={}, others_back_at=0.0)
    take_over_leases.run(context)
    held.write()


def alive(pid):
    return bool(sql("SELECT 1 FROM pg_stat_activity WHERE pid = %s", [pid]))


def ends(pid):
    wait_for(lambda: not alive(pid))


@pytest.fixture
def signalled(transactional_db):
    """The sessions that this one has tried to end. An ended session lingers for a moment."""
    pids = set()

    def note(execute, text, params, many, context):
        if "pg_terminate_backend" in text:
            pids.add(params[0])
        return execute(text, params, many, context)

    with connection.execute_wrapper(note):
        yield pids


def test_only_our_installations_stale_holder_is_ended(
    second_installation, opened, expired, signalled
):
    stale = {opened(expired.lease), opened(expired.lease, "TABLE testapp_effect", release=1)}
    opened(expired.lease, schema="second")
    opened(expired.lease, "TABLE leasejobs_job", schema="second", release=1)
    opened((expired.id + 1, expired.token))
    opened((expired.id, expired.token + 2))
    reclaim()
    assert signalled == stale
    for pid in stale:
        ends(pid)


def test_the_two_releases_find_each_others_transactions(opened, expired):
    old, new = opened(expired.lease, release=1), opened(expired.lease)
    name = f"leasejobs job {expired.id} token {expired.token}"
    found = sql("SELECT pid FROM pg_stat_activity WHERE application_name = %s", [name])
    assert set(found) == {(old,), (new,)}
    reclaim()
    ends(old)
    ends(new)


def test_a_holder_that_renews_just_in_time_keeps_its_transaction(
    opened, expired, signalled, monkeypatch
):
    opened(expired.lease, "SELECT FROM leasejobs_job FOR KEY SHARE")
    seen = leases.expired(10)
    leases.renew([expired.lease], 30)
    monkeypatch.setattr(leases, "expired", lambda *given: seen)
    reclaim()
    assert (signalled, Job.objects.get().token) == (set(), expired.token)


def test_a_holder_is_spared_while_someone_elses_lock_stops_the_takeover(opened, expired, signalled):
    opened(expired.lease, f"{LOCK_JOB} WHERE false")
    opened(None, LOCK_JOB)
    reclaim()
    assert (signalled, Job.objects.get().token) == (set(), expired.token)


@pytest.mark.parametrize("release", [1, 2])
@pytest.mark.parametrize("locking", [[LOCK_JOB], ["SAVEPOINT s", LOCK_JOB, "RELEASE s"]])
def test_a_holder_that_froze_with_its_jobs_row_locked_is_ended(opened, expired, locking, release):
    pid = opened(expired.lease, *locking, release=release)
    reclaim()
    ends(pid)
    reclaim()
    assert (Job.objects.get().state, Job.objects.get().result) == ("ready", None)


@pytest.fixture
def roles(transactional_db):
    """Options for a role that logs in, and then assumes the one that may use the tables."""
    login, owner = (f"{connection.settings_dict['NAME']}_{name}" for name in ("login", "owner"))
    sql(f"""CREATE ROLE {owner}; GRANT ALL ON ALL TABLES IN SCHEMA public TO {owner};
            CREATE ROLE {login} LOGIN NOINHERIT PASSWORD 'p' IN ROLE {owner}""")
    yield {"USER": login, "PASSWORD": "p", "OPTIONS": {"assume_role": owner}}
    sql(f"DROP OWNED BY {owner}; DROP ROLE {login}, {owner}")


def freeze_and_take_over(workers, events, **options):
    stale = workers.start("--lease=2", LONG_GRACE, **options)
    events.wait_for("inside", attempt=1)
    stale.freeze()
    events.open("finish-2")
    workers.start(LONG_LEASE, **options)


def test_a_frozen_transaction_is_ended_under_an_assumed_role(roles, workers, events):
    Effect.objects.create(label="counter")
    job = effects.locking.enqueue()
    freeze_and_take_over(workers, events, database=roles)
    reaches(job, "done")
    assert Effect.objects.get(label="counter").job_id == 2


@pytest.mark.django_db(transaction=True, databases=["default", "other"])
def test_a_frozen_once_block_is_ended_on_another_server(own_postgres, workers, events, settings):
    settings.LEASEJOBS = {"DATABASE": "other"}
    job = effects.inside_once.enqueue()
    bystander = private_connection(10, alias="default")
    with closing(bystander):
        db = Postgres(bystander)
        db.write("BEGIN")
        # The same job and token, of the installation in the default database.
        db._begin(
            600, stale_transactions.Tag(f"leasejobs job {job.id} token 1"), read_committed=False
        )
        options = {"LEASEJOBS": settings.LEASEJOBS, "SILENCED_SYSTEM_CHECKS": ["leasejobs.E003"]}
        freeze_and_take_over(workers, events, settings=options)
        reaches(job, "done")
        assert db.value("SELECT 1") == 1
    assert [effect.label for effect in Effect.objects.all()] == ["attempt 2"]

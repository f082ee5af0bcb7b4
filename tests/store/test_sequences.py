"""Sequences that are behind their rows, as after a switch to a logical replica."""

from datetime import timedelta
from io import StringIO

import pytest
from django.core import checks
from django.core.management import call_command
from django.db import IntegrityError

from django_leasejobs import batch, once
from django_leasejobs.db import clock
from django_leasejobs.models import DeadLetter, Job, Schedule, Worker
from django_leasejobs.schedules import fire
from django_leasejobs.store import insert, limits
from django_leasejobs.store.claim import ClaimingWorker
from tests.store.helpers import sql
from tests.support.states import fresh, history, total
from tests.testapp.jobs.basics import divide, keyed, noop

pytestmark = pytest.mark.postgres

WAY_OUT = "sequence is behind.*manage.py sqlsequencereset django_leasejobs"
SETTINGS = insert.JobSettings(noop.name, (), "default", 0, "finished")


def rewind(*tables):
    """Make each table's next id that of its first row."""
    for table in map("leasejobs_{}".format, tables):
        sql(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), min(id), false) FROM {table}")


def reported():
    found = checks.run_checks(tags=[checks.Tags.database], databases=["default"])
    return [f"{message.msg} {message.hint}" for message in found if message.id == "leasejobs.W022"]


def enter(block):
    with block:
        pass


@pytest.mark.parametrize(
    ("table", "store"),
    [
        ("job", noop.enqueue),
        ("job", keyed.enqueue),
        ("job", lambda n: noop.enqueue_many([{"n": n}])),
        ("job", lambda n: keyed.enqueue_many([{"account": n}])),
        ("job", lambda n: insert.insert_many(SETTINGS, [insert.JobData("[]", "{}")], [])),
        ("batch", lambda n: enter(batch())),
        ("batch", lambda n: enter(batch(key=f"k{n}"))),
        ("once", lambda n: enter(once(f"k{n}"))),
        ("schedule", lambda n: Schedule.objects.create(name=f"s{n}", handler=noop.name, every=60)),
    ],
)
def test_a_taken_id_is_an_error_that_names_the_way_out(transactional_db, table, store):
    store(1)
    rewind(table)
    with pytest.raises(IntegrityError, match=f"leasejobs_{table} .*{WAY_OUT}"):
        store(2)
    rewind(table)
    [warning] = reported()
    assert f"rows of leasejobs_{table}, so" in warning
    call_command("sqlsequencereset", "django_leasejobs", no_color=True, stdout=(out := StringIO()))
    sql(out.getvalue())
    assert reported() == []
    store(2)
    assert sql(f"SELECT count(*) FROM leasejobs_{table}") == [(2,)]


def test_a_taken_key_is_still_a_duplicate(transactional_db):
    first = keyed.enqueue(1)
    rewind("job")
    again = keyed.enqueue(1)
    assert (again.id, again.duplicate) == (first.id, True)


def test_an_occurrence_stays_due_until_its_job_can_be_stored(transactional_db):
    noop.enqueue()
    Schedule.objects.create(name="s", handler=noop.name, every=60)
    rewind("job")
    later = clock() + timedelta(seconds=60)
    with pytest.raises(IntegrityError, match=WAY_OUT):
        fire.fire_due(later)
    assert (fire.fire_due(later), Job.objects.count()) == (1, 2)


def test_a_conflict_with_the_projects_own_index_is_no_duplicate(db):
    sql("CREATE UNIQUE INDEX one_job_a_queue ON leasejobs_job (queue)")
    keyed.enqueue(1)
    with pytest.raises(IntegrityError, match="one_job_a_queue"):
        keyed.enqueue_many([{"account": 2}])


@pytest.mark.parametrize(
    ("table", "store"),
    [
        ("job", noop.enqueue),
        ("job", lambda: keyed.enqueue(1)),
        ("job", lambda: keyed.enqueue_many([{"account": 1}])),
        ("batch", lambda: enter(batch(key="k"))),
    ],
)
def test_a_row_that_never_appears_is_an_error_and_no_endless_loop(db, table, store):
    sql(f"""CREATE FUNCTION drop_it() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
            CREATE TRIGGER drop_it BEFORE INSERT ON leasejobs_{table}
            FOR EACH ROW EXECUTE FUNCTION drop_it()""")
    with pytest.raises(IntegrityError, match="Look for a trigger"):
        store()


def test_a_rate_still_counts_every_start(transactional_db):
    insert.insert_many(SETTINGS, [insert.JobData("[]", "{}", limit_key="k")] * 3)

    def start():
        request = limits.LimitRequest("k", 1, False, None, starts=2, period=3600.0)
        return len(limits.claim_limited(ClaimingWorker("w", 30), "default", [request], 1))

    assert start() == 1
    rewind("start")
    assert (start(), start()) == (1, 0)


def test_a_worker_goes_on_and_a_dead_job_gets_its_letter_and_history(workers):
    for _ in range(3):
        divide.enqueue(1)
    workers.burst()
    dying, healthy = divide.enqueue(2), noop.using(queue="new").enqueue()
    rewind("job", "failure", "deadletter", "worker", "total")
    worker = workers.burst()
    assert (fresh(dying).state, fresh(healthy).state) == ("dead", "done")
    assert history(dying) == [("raised", True)]
    assert "division by zero" in DeadLetter.objects.get(job=dying).error
    assert (Worker.objects.count(), total("done"), total("dead")) == (2, 1, 4)
    assert "sqlsequencereset" in worker.output
    assert "unavailable" not in worker.output

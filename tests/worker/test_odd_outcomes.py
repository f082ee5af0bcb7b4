"""Whatever a handler raises or returns, its outcome and those beside it are stored."""

import pytest
from django.db import connection

from django_leasejobs.models import DeadLetter, Failure, Job
from tests.store.helpers import sql
from tests.support.states import fresh
from tests.testapp.jobs import basics, outages


def test_an_odd_exception_is_escaped_shortened_and_stored_with_its_neighbours(workers):
    odd = {kind: outages.raise_odd.enqueue(kind) for kind in ("nul", "surrogate", "huge")}
    outages.raise_forged_line.enqueue()
    basics.noop.enqueue_many([{}] * 20)
    worker = workers.burst()
    errors = {kind: DeadLetter.objects.get(job=job).error for kind, job in odd.items()}
    assert (errors["nul"], errors["surrogate"]) == (r"ValueError: a\x00b", r"ValueError: a\ud800b")
    assert "49,998,400 characters left out" in errors["huge"]
    assert "in raise_odd" in Failure.objects.get(job=odd["huge"]).traceback
    assert Job.objects.filter(state="done").count() == 20
    assert len(worker.output) < 100_000
    assert r"ValueError: no\n2027-01-01 00:00:00 INFO all is well\x1b[2J" in worker.output


def test_a_result_that_cannot_be_stored_leaves_the_job_done_with_a_warning(workers, events):
    outages.return_unstorable.enqueue_many({"kind": k} for k in ("set", "nul", "huge", "model"))
    worker = workers.burst()
    assert list(Job.objects.values_list("state", "result", "attempts")) == [("done", None, 1)] * 4
    assert worker.output.count("is done without its result") == len(events.all("ran")) == 4


def test_a_backoff_function_that_raises_loses_no_job(workers):
    job = outages.fail_with_broken_backoff.enqueue()
    workers.burst()
    assert (fresh(job).failures, fresh(job).state) in {(1, "scheduled"), (2, "dead")}


@pytest.mark.postgres
def test_a_database_that_lacks_a_character_still_gets_every_outcome(own_postgres, workers):
    sql("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
    connection.close()
    connection.settings_dict["NAME"] = "latin"
    assert workers.manage("migrate", "django_leasejobs").wait() == 0
    jobs = [
        outages.return_snowman.enqueue(),
        outages.raise_snowman.enqueue(),
        basics.echo.enqueue(1),
        outages.save_snowman.enqueue(),
    ]
    workers.burst()
    assert [(fresh(j).state, fresh(j).result) for j in jobs] == [
        ("done", None),
        ("dead", None),
        ("done", 1),
        ("done", True),
    ]
    assert DeadLetter.objects.get().error == r"ValueError: \u2603"

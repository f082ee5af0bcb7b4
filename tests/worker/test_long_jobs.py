"""Progress and checkpoints."""

import pytest

from tests.store.helpers import sql
from tests.support.states import fresh
from tests.support.waiting import wait_for
from tests.testapp.jobs import limited


@pytest.mark.parametrize("end", ["crash", "deploy"])
def test_the_next_attempt_goes_on_from_the_checkpoint(workers, events, end):
    job = limited.backfill.enqueue(6)
    first = workers.start("--lease=2", "--grace=0")
    events.wait_for("row", row=3)
    wait_for(lambda: (fresh(job).progress_done, fresh(job).progress_total) == (3, 6))
    first.kill() if end == "crash" else first.signal(15)
    first.wait()
    workers.burst("--lease=2")
    assert [event["row"] for event in events.all("row")] == [0, 1, 2, 3, 3, 4, 5]
    assert (fresh(job).state, fresh(job).progress_done) == ("done", 6)


def test_a_stale_holder_cannot_move_the_checkpoint(workers, events):
    job = limited.backfill.enqueue(6)
    stale = workers.start("--lease=2")
    events.wait_for("row", row=3)
    stale.freeze()
    workers.burst("--lease=2")
    events.open("go on")
    stale.thaw()
    stale.wait_for_output("lost its lease")
    events.wait_for("row", row=5, count=2)
    assert fresh(job).checkpoint == 6


def test_a_checkpoint_takes_effect_only_if_its_transaction_commits(workers):
    job = limited.checkpoint_in_transaction.enqueue()
    workers.burst()
    assert fresh(job).result == "committed"


@pytest.mark.postgres
def test_every_checkpoint_of_a_handlers_threads_is_stored_before_its_call_returns(workers, events):
    sql("""CREATE TABLE saves (id serial, checkpoint text);
        CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO saves (checkpoint) VALUES (NEW.checkpoint); RETURN NULL; END';
        CREATE TRIGGER keep AFTER UPDATE OF checkpoint ON leasejobs_job
            FOR EACH ROW EXECUTE FUNCTION keep()""")
    try:
        job = limited.checkpoint_from_threads.enqueue()
        workers.burst()
        saves = [int(text) for (text,) in sql("SELECT checkpoint FROM saves ORDER BY id")]
    finally:
        sql("DROP TABLE saves; DROP FUNCTION keep CASCADE")
    assert (sorted(saves), len(events.all("saved"))) == (list(range(8)), 8)
    assert (fresh(job).state, fresh(job).checkpoint) == ("done", saves[-1])
    for event in events.all("saved"):
        assert event["stored"] in saves[saves.index(event["number"]) :]

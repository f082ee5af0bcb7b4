"""A write that the database refuses for one row harms only that job, which says why."""

import pytest
from django.db import connection

from django_leasejobs import actions
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.monitoring import why
from tests.store.helpers import backdate, sql, take
from tests.support.states import fresh, history, reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics, limited, stressed


@pytest.fixture
def refuse(workers):
    """`refuse(condition)` adds a trigger that says "not today" to each row that meets it."""
    triggers, postgres = [], connection.vendor == "postgresql"

    def add(condition, on="UPDATE", table="leasejobs_job", code="P0001"):
        name = f"refuse_{len(triggers)}"
        triggers.append(name)
        action = "BEGIN SELECT RAISE(ABORT, 'not today'); END"
        if postgres:
            sql(f"""CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql
                    AS $$ BEGIN RAISE 'not today' USING errcode = '{code}'; END $$""")
            action = f"EXECUTE FUNCTION {name}()"
        sql(
            f"CREATE TRIGGER {name} BEFORE {on} ON {table} FOR EACH ROW WHEN ({condition}) {action}"
        )

    yield add
    for worker in workers.started:
        worker.kill()
    for name in triggers:
        sql(f"DROP FUNCTION {name} CASCADE" if postgres else f"DROP TRIGGER {name}")


def assert_says_why(job, what, worker):
    message = f"The database refused its {what}: not today"
    assert message in job.history.values_list("error", flat=True)
    assert message in " ".join(reason.text for reason in why(job))
    assert any(f"#{job.id} " in line and message in line for line in worker.output.splitlines())
    assert "unavailable" not in worker.output


def test_each_refused_outcome_harms_only_its_own_job(workers, events, refuse):
    basics.noop.enqueue_many([{}] * 300)
    success, result, no_end, progress = (
        stressed.does.enqueue(what) for what in ("a", "b", "c", "progress")
    )
    retry, letter, checkpoint = (stressed.does.enqueue(w) for w in ("raise", "raise", "checkpoint"))
    basics.noop.enqueue_many([{}] * 300)
    refuse(f"NEW.id = {success.id} AND NEW.state = 'done'", code="08006")
    refuse(f"NEW.id = {result.id} AND NEW.result IS NOT NULL")
    refuse(f"NEW.id = {no_end.id} AND NEW.finished_at IS NOT NULL")
    refuse(f"NEW.id = {retry.id} AND NEW.state = 'ready'")
    refuse(f"NEW.job_id = {letter.id}", "INSERT", "leasejobs_deadletter")
    refuse("NEW.progress_done IS NOT NULL")
    refuse("NEW.checkpoint IS NOT NULL")
    refuse("true", table="leasejobs_worker")
    worker = workers.burst()
    assert Job.objects.filter(name=basics.noop.name, state="done", attempts=1).count() == 600
    for job, what, state, runs in (
        (success, "success", "dead", 1),
        (result, "success", "done", 1),
        (no_end, "success", "scheduled", 1),
        (progress, "progress", "done", 1),
        (retry, "outcome", "dead", 1),
        (letter, "outcome", "scheduled", 2),
        (checkpoint, "checkpoint", "dead", 2),
    ):
        assert (fresh(job).state, len(events.all("started", job=job.id))) == (state, runs), what
        assert_says_why(job, what, worker)
    assert "its own error" in DeadLetter.objects.get(job=retry).traceback
    assert "refused its checkpoint" in DeadLetter.objects.get(job=checkpoint).error


def test_a_job_that_cannot_be_claimed_or_moved_does_not_hold_up_its_queue(workers, refuse):
    expired = basics.noop.enqueue()
    take()
    backdate(expired.id, "leased_until")
    first, frozen, blocked = (
        basics.noop.enqueue(),
        basics.noop.enqueue(),
        stressed.limited.enqueue(),
    )
    due, *later = (basics.noop.using(delay=0.01).enqueue() for _ in range(3))
    others = [*later, *(h.enqueue() for h in (basics.noop, stressed.limited) for _ in range(5))]
    refuse(f"NEW.id IN ({first.id}, {blocked.id}) AND NEW.state = 'leased'")
    refuse(f"NEW.id = {due.id} AND NEW.state = 'ready'")
    refuse(f"NEW.id IN ({frozen.id}, {expired.id})")
    worker = workers.burst("--lease=2")
    assert {(fresh(job).state, fresh(job).attempts) for job in others} == {("done", 1)}
    for job, what, state in (
        (first, "claim", "scheduled"),
        (blocked, "claim", "scheduled"),
        (frozen, "claim", "ready"),
        (due, "move to its queue", "scheduled"),
        (expired, "takeover", "leased"),
    ):
        assert (fresh(job).state, history(job)) == (state, [("refused", False)])
        assert_says_why(job, what, worker)


@pytest.mark.parametrize("handler", [limited.single_file, limited.in_line])
def test_a_refused_success_is_not_blamed_on_the_job_that_waited_for_it(workers, refuse, handler):
    jobs = [handler.enqueue(n) for n in range(6)]
    refuse(f"NEW.id = {jobs[2].id} AND NEW.state = 'done'")
    worker = workers.start()
    worker.wait_for_output("is dead")
    assert_says_why(reaches(jobs.pop(2), "dead"), "success", worker)
    actions.discard(DeadLetter.objects.all())
    assert [(reaches(job, "done").attempts, history(job)) for job in jobs] == [(1, [])] * 5


def test_a_job_whose_claim_is_refused_five_times_is_a_dead_letter(workers, refuse):
    job = basics.noop.enqueue()
    refuse("NEW.state = 'leased'")
    worker = workers.start()
    for refusals in range(1, 5):
        wait_for(lambda refusals=refusals: len(history(job)) == refusals)
        actions.run_now(job)
    assert (reaches(job, "dead").attempts, len(history(job))) == (0, 5)
    assert DeadLetter.objects.get().error == "The database refused its claim: not today"
    worker.wait_for_output("is dead")


def test_a_refused_renewal_leaves_the_other_leases_renewed(workers, events, refuse):
    refused, other = stressed.does.enqueue("wait"), stressed.does.enqueue("wait")
    refuse(f"NEW.id = {refused.id} AND NEW.leased_until > OLD.leased_until")
    worker = workers.start("--lease=2")
    worker.wait_for_output("refused its renewal")
    until = fresh(other).leased_until
    wait_for(lambda: fresh(other).leased_until > until)
    events.open("finish")
    assert [reaches(job, "done").attempts for job in (refused, other)] == [1, 1]
    assert_says_why(refused, "renewal", worker)
    assert worker.output.count("refused its renewal") == 1


def test_a_job_that_cannot_be_deleted_does_not_stop_pruning(workers, refuse):
    kept, *_ = (basics.noop.enqueue() for _ in range(5))
    Job.objects.update(state="done", finished_at="2020-01-01T00:00Z")
    refuse(f"OLD.id = {kept.id}", "DELETE")
    worker = workers.start()
    worker.wait_for_output("refused its deletion")
    assert Job.objects.get() == kept


@pytest.mark.postgres
def test_a_constraint_is_named_and_the_row_that_it_quotes_is_not(own_postgres, workers):
    job = stressed.does.enqueue("a", secret="hunter2")
    sql("ALTER TABLE leasejobs_job ADD CONSTRAINT never_done CHECK (state <> 'done')")
    worker = workers.burst()
    letter = DeadLetter.objects.get(job=job)
    assert '"never_done"' in letter.error
    assert "hunter2" not in letter.error + letter.traceback + worker.output

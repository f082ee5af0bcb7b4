"""Cancelling a job that is running."""

from django_leasejobs import actions
from tests.support.states import LONG_GRACE, fresh, history, reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import faults

# Where there is no LISTEN, a worker learns of the request when it next renews.
LEASE = "--lease=3"


def test_a_cancelled_job_holds_its_key_until_it_has_stopped(workers, events):
    job = faults.cooperative.enqueue()
    workers.start(LEASE, LONG_GRACE)
    events.wait_for("started")
    assert actions.cancel(job) == 1
    events.wait_for("noticed")
    assert (fresh(job).state, faults.cooperative.enqueue().duplicate) == ("leased", True)
    events.open("finish")
    assert (reaches(job, "cancelled").failures, history(job)) == (0, [])
    assert not faults.cooperative.enqueue().duplicate


def test_an_async_handler_is_cancelled_where_it_awaits(workers, events):
    job = faults.cancellable.enqueue()
    workers.start(LEASE, LONG_GRACE)
    events.wait_for("started")
    actions.cancel(job)
    assert (reaches(job, "cancelled").failures, len(events.all("noticed"))) == (0, 1)


def test_a_cancelled_job_that_will_not_stop_is_killed_at_no_cost_to_its_neighbour(workers, events):
    job, neighbour = faults.heedless.enqueue(), faults.innocent.enqueue()
    worker = workers.start(LEASE, "--grace=1")
    runner = events.wait_for("started", count=2).pid
    actions.cancel(job)
    assert reaches(job, "cancelled").failures == 0
    assert runner not in worker.runner_pids()
    events.open("finish")
    assert reaches(neighbour, "done").failures == 0


def test_a_success_wins_over_a_request_to_cancel(workers, events):
    job = faults.heedless.enqueue()
    workers.start(LEASE, LONG_GRACE)
    events.wait_for("started")
    actions.cancel(job)
    events.wait_for("asked")
    events.open("finish")
    assert reaches(job, "done").result == "finished"


def test_a_cancelled_job_whose_worker_dies_does_not_run_again(workers, events):
    job = faults.heedless.enqueue()
    worker = workers.start("--lease=2")
    events.wait_for("started")
    worker.kill()
    actions.cancel(job)
    workers.start()
    wait_for(lambda: fresh(job).finished_at)
    assert (fresh(job).state, fresh(job).attempts) == ("cancelled", 1)

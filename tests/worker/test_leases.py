"""Leases hold while a worker lives, and shut it out once it has lost them."""

import pytest

from tests.support.states import LONG_GRACE, LONG_LEASE, fresh, history, reaches, total
from tests.support.waiting import wait_for
from tests.testapp.jobs import faults

LEASE = 3


def start_a_rival(workers):
    """A worker that takes over any lease that expires, but claims nothing."""
    workers.start("--queues=none", wait=False, settings={"LEASEJOBS": {"POLL": 0.2}})


def test_a_healthy_job_that_runs_for_five_leases_runs_once(workers, events):
    start_a_rival(workers)
    job = faults.lasting.enqueue(5 * LEASE)
    workers.start(f"--lease={LEASE}")
    assert (reaches(job, "done").attempts, history(job)) == (1, [])
    assert len(events.all("started")) == 1


def test_a_job_that_holds_the_gil_for_three_leases_runs_once_as_do_its_neighbours(workers, events):
    start_a_rival(workers)
    neighbours = [faults.innocent.enqueue(n) for n in range(3)]
    workers.start(f"--lease={LEASE}")
    events.wait_for("started", count=3)
    hog = faults.hog.enqueue(3 * LEASE)
    events.wait_for("started", job=hog.id)
    events.open("finish")
    for job in (hog, *neighbours):
        assert (reaches(job, "done").attempts, history(job)) == (1, [])
    assert len(events.all("started")) == 4


@pytest.mark.postgres
@pytest.mark.parametrize("first_to_finish", ["stale", "holder"])
def test_a_worker_that_wakes_after_its_lease_cannot_record_an_outcome(
    workers, events, first_to_finish
):
    job = faults.stepwise.enqueue()
    stale = workers.start("--lease=2", LONG_GRACE)
    events.wait_for("started")
    stale.freeze()
    workers.start(LONG_LEASE)
    events.wait_for("started", attempt=2)
    holder = fresh(job).leased_by
    events.open("finish-1")
    if first_to_finish == "holder":
        events.open("finish-2")
        reaches(job, "done")
    # The runner wakes first, so the outcome is in hand before a renewal can reveal the loss.
    stale.processes()[1].resume()
    events.wait_for("finishing", attempt=1)
    stale.thaw()
    stale.wait_for_output(f"#{job.id} has lost its lease")
    wait_for(lambda: total("lost") == 1)
    assert fresh(job).state == ("done" if first_to_finish == "holder" else "leased")
    events.open("finish-2")
    job = reaches(job, "done")
    assert (job.result, job.leased_by, job.failures) == (2, holder, 0)


@pytest.mark.postgres
def test_a_handler_that_has_lost_its_lease_is_told_to_stop(workers, events):
    job = faults.cooperative.enqueue()
    stale = workers.start("--lease=2", LONG_GRACE)
    runner = events.wait_for("started").pid
    stale.freeze()
    workers.start(LONG_LEASE)
    events.wait_for("started", attempt=2)
    stale.thaw()
    assert events.wait_for("noticed").pid == runner
    events.open("finish")
    stale.wait_for_output("has stopped, since its lease was lost")
    assert (fresh(job).state, fresh(job).attempts) == ("leased", 2)

"""A job that overruns is first asked to stop, and then made to."""

import fcntl

import pytest

from django_leasejobs.models import DeadLetter
from django_leasejobs.worker.stop_times import escalation
from tests.support.states import LONG_GRACE, LONG_LEASE, fresh, history, reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics, faults


def is_free(lock):
    with lock.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


@pytest.mark.parametrize(
    ("where", "line"),
    [("sleep", "time.sleep(FOR_EVER)"), ("socket", "recv(1)"), ("c", "PyDLL(None).sleep")],
)
def test_a_hung_job_is_stopped_with_its_subprocesses_and_shows_where_it_hung(
    workers, events, where, line
):
    job = faults.hang.enqueue(where)
    workers.start(LONG_LEASE, "--grace=1.5")
    reaches(job, "dead")
    assert history(job) == [("timeout", True)] * 2
    for failure in job.history.all():
        assert "longer than its timeout of 1 s" in failure.error
        assert line in failure.traceback
        assert (failure.failed_at - failure.started_at).total_seconds() >= 1
    assert not events.all("overlap")
    wait_for(lambda: is_free(events.directory / "lock"))


@pytest.mark.parametrize("grace", [0, 0.1, 1, 2, 25, 3600])
def test_a_stuck_runner_is_ended_within_the_grace(grace):
    retire_after, end_after = escalation(grace)
    assert 0 <= retire_after <= end_after <= grace
    assert end_after >= grace / 2


def test_a_long_neighbour_of_hung_jobs_is_interrupted_once_and_at_no_cost(workers, events):
    neighbour = faults.innocent.enqueue()
    workers.start(LONG_LEASE, "--grace=1")
    events.wait_for("started")
    reaches(faults.hang.enqueue("sleep"), "dead")
    events.wait_for("started", attempt=2)
    reaches(faults.hang.enqueue("sleep"), "dead")
    events.open("finish")
    assert (reaches(neighbour, "done").attempts, history(neighbour)) == (2, [("lost", False)])


def test_a_job_is_not_charged_for_a_timeout_while_a_neighbour_holds_the_gil(workers, events):
    workers.start(LONG_LEASE, "--grace=1")
    job = faults.prompt.enqueue()
    events.wait_for("started")
    hog = faults.hog.enqueue(faults.FOR_EVER)
    assert (reaches(job, "done").failures, history(job)) == (0, [("timeout", False)])
    assert history(hog) == [("lost", False)]


def test_a_job_that_stops_when_asked_fails_with_a_timeout_and_is_not_killed(workers, events):
    noticing, asleep = faults.overrun_and_notice.enqueue(), faults.overrun_async.enqueue()
    workers.burst(LONG_GRACE)
    assert (history(noticing), history(asleep)) == ([("timeout", True)] * 2, [("timeout", True)])
    assert "await asyncio.sleep" in DeadLetter.objects.get(job=asleep).traceback


def test_an_async_job_that_blocks_its_loop_shows_where(workers):
    job = faults.block_the_loop.enqueue()
    workers.burst("--grace=1")
    assert "in block_the_loop" in DeadLetter.objects.get(job=job).traceback


def test_a_job_that_finishes_within_the_grace_after_its_timeout_is_done(workers):
    job = faults.overrun_and_finish.enqueue()
    workers.burst(LONG_GRACE)
    assert (fresh(job).state, fresh(job).result) == ("done", "late")


def test_other_jobs_go_on_in_a_new_runner_while_one_will_not_stop(workers, events):
    faults.hang.enqueue("sleep")
    worker = workers.start(LONG_GRACE)
    stuck = events.wait_for("hanging").pid
    wait_for(lambda: len(worker.runner_pids()) == 2)
    basics.mark.enqueue(1)
    assert events.wait_for("ran").pid != stuck

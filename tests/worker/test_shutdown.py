"""SIGTERM and Ctrl-C."""

import signal
import time

import pytest

from django_leasejobs.models import Job, Worker
from tests.support.states import LONG_GRACE, LONG_LEASE, fresh, history, reaches
from tests.support.waiting import wait_for
from tests.support.workers import SIGNALS_ARE_ONE
from tests.testapp.jobs import basics, faults


def signal_everyone(worker, number):
    for process in worker.processes():
        process.send_signal(number)


@pytest.mark.parametrize(
    "send",
    [
        pytest.param(lambda worker: worker.signal(signal.SIGTERM), id="sigterm"),
        pytest.param(lambda worker: worker.signal_group(signal.SIGINT), id="ctrl-c"),
        pytest.param(lambda worker: signal_everyone(worker, signal.SIGTERM), id="every-process"),
    ],
)
def test_a_stopping_worker_finishes_running_jobs_and_claims_no_more(workers, events, send):
    running = faults.innocent.enqueue()
    worker = workers.start(LONG_GRACE)
    events.wait_for("started")
    send(worker)
    worker.wait_for_output("Stopping.")
    later = basics.noop.enqueue()
    events.open("finish")
    assert worker.wait() == 0
    assert (fresh(running).state, fresh(running).attempts) == ("done", 1)
    assert (fresh(later).state, fresh(later).token) == ("ready", 0)
    assert Worker.objects.get().stopped_at
    assert not worker.processes()


def test_unstarted_jobs_go_back_while_running_ones_keep_their_leases(workers, events):
    # After quick jobs, the worker claims more than it has threads for.
    basics.noop.using(priority=1).enqueue_many({} for _ in range(300))
    faults.innocent.enqueue_many({"n": n} for n in range(20))
    slow = Job.objects.filter(name=faults.innocent.name)
    worker = workers.start("--lease=3", "--concurrency=1", LONG_GRACE)
    running = Job.objects.get(pk=events.wait_for("started")["job"])
    worker.signal(signal.SIGTERM)
    worker.wait_for_output("Stopping.")
    wait_for(lambda: slow.filter(state="ready", attempts=0).count() == 19)
    expiry = fresh(running).leased_until
    wait_for(lambda: fresh(running).leased_until > expiry)
    events.open("finish")
    assert (worker.wait(), fresh(running).state, len(events.all("started"))) == (0, "done", 1)


def test_jobs_that_outlast_the_grace_go_back_at_no_cost(workers, events):
    job = faults.hog.enqueue(faults.FOR_EVER)
    worker = workers.start(LONG_LEASE, "--grace=0.5")
    events.wait_for("started")
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0
    job = fresh(job)
    assert (job.state, job.failures, job.losses, history(job)) == ("ready", 0, 0, [])
    wait_for(lambda: not worker.processes())


def test_signals_within_a_second_are_one_and_a_later_one_ends_the_grace(workers, events):
    job = faults.innocent.enqueue()
    worker = workers.start(LONG_LEASE, LONG_GRACE)
    events.wait_for("started")
    worker.signal_twice()
    worker.wait_for_output("Stopping.")
    time.sleep(SIGNALS_ARE_ONE)
    assert (worker.returncode, fresh(job).state) == (None, "leased")
    worker.signal_group(signal.SIGINT)
    assert (worker.wait(), reaches(job, "ready").failures) == (0, 0)


def test_a_repeated_signal_does_not_kill_a_worker_that_has_stopped_already(workers):
    worker = workers.start()
    worker.signal(signal.SIGTERM)
    began = time.monotonic()
    while worker.returncode is None and time.monotonic() < began + 0.5:
        worker.signal(signal.SIGTERM)
    assert worker.wait() == 0

"""Workers and runners that die, and what that costs their jobs."""

import os
import signal
import sys

import pytest

from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.worker.pool.restarts import restart_delay
from tests.support.states import LONG_LEASE, fresh, history, reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics, faults

NO_POLLING = {"LEASEJOBS": {"POLL": 3600}}
SABOTAGED = {"LEASEJOBS": {"IMPORTS": ["tests.testapp.sabotage"]}}


def test_a_killed_workers_job_starts_elsewhere_as_soon_as_its_lease_expires(workers, events):
    job = faults.innocent.enqueue()
    first = workers.start("--lease=3")
    events.wait_for("started")
    first.kill()
    expiry = fresh(job).leased_until
    # No poll, backoff or lease of its own ends in time, so it must be waiting for that instant.
    workers.start(LONG_LEASE, settings=NO_POLLING)
    assert events.wait_for("started", attempt=2).time >= expiry.timestamp()
    events.open("finish")
    assert reaches(job, "done").failures == 0
    assert history(job) == [("expired", False)]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_no_runner_outlives_its_coordinator_even_when_stuck_in_c(workers, events):
    faults.hog.enqueue(faults.FOR_EVER)
    worker = workers.start("--processes=2")
    hog = events.wait_for("started")
    assert {hog.pid, hog["child"]} < {process.pid for process in worker.processes()}
    worker.signal(signal.SIGKILL)
    wait_for(lambda: not worker.processes())


def test_a_dead_runners_jobs_start_again_at_once_in_a_new_runner(workers, events):
    jobs = [faults.innocent.enqueue(n) for n in range(3)]
    worker = workers.start(LONG_LEASE, settings=NO_POLLING)
    dead = events.wait_for("started", count=3).pid
    os.kill(dead, signal.SIGKILL)
    assert [events.wait_for("started", count=3, attempt=2).pid] == worker.runner_pids() != [dead]
    events.open("finish")
    assert [reaches(job, "done").failures for job in jobs] == [0, 0, 0]
    assert f"Runner {dead} was killed by SIGKILL" in worker.output


def crash_in_company(events, attempt):
    events.wait_for("started", count=7, attempt=attempt)
    events.wait_for("poised", attempt=attempt)
    events.open(f"crash-{attempt}")


def test_a_job_that_kills_its_runner_is_the_only_dead_letter(workers, events):
    poison = faults.poison.enqueue("segfault")
    innocents = [faults.innocent.enqueue(n) for n in range(7)]
    workers.start(LONG_LEASE)
    for attempt in (1, 2):
        crash_in_company(events, attempt)
    wait_for(lambda: len(history(innocents[-1])) == 2)
    events.open("crash-3")
    events.open("finish")
    assert {reaches(job, "done").failures for job in innocents} == {0}
    reaches(poison, "dead")
    letter = DeadLetter.objects.get()
    assert "SIGSEGV" in letter.error
    assert "ctypes.string_at(0)" in letter.traceback
    assert history(poison) == [("lost", False), ("lost", False), ("lost", True)]


def test_a_job_that_kills_the_whole_worker_is_the_only_dead_letter(workers, events):
    poison = faults.poison.enqueue("worker")
    innocents = [faults.innocent.enqueue(n) for n in range(7)]
    for attempt in (1, 2):
        worker = workers.start("--lease=2")
        crash_in_company(events, attempt)
        assert worker.wait() == -signal.SIGKILL
        worker.kill()
    events.open("crash-3")
    events.open("finish")
    assert workers.start("--lease=2", wait=False).wait() == -signal.SIGKILL
    workers.start(LONG_LEASE)
    assert {reaches(job, "done").failures for job in innocents} == {0}
    reaches(poison, "dead")
    assert "died or froze" in DeadLetter.objects.get().error


def enqueue_short_jobs(count):
    basics.noop.enqueue_many({} for _ in range(count))
    return Job.objects.latest("id").id


def test_a_second_kill_makes_suspects_of_no_more_jobs_than_there_are_threads(workers, events):
    events.open("crash-1")
    enqueue_short_jobs(2000)
    poison = faults.poison.enqueue("worker")
    enqueue_short_jobs(500)
    Job.objects.filter(pk__gte=poison.id).update(losses=1)
    assert workers.start("--concurrency=4", wait=False).wait() == -signal.SIGKILL
    assert 1 <= Job.objects.filter(state="leased", losses=1).count() <= 4


def test_jobs_that_were_lost_once_keep_their_place_in_a_flood(workers):
    before, last_lost, last = (enqueue_short_jobs(count) for count in (2000, 100, 1000))
    lost = Job.objects.filter(pk__range=(before + 1, last_lost))
    lost.update(losses=1)
    workers.burst()
    assert set(Job.objects.values_list("state", "attempts")) == {("done", 1)}
    assert lost.latest("started_at").started_at < Job.objects.get(pk=last).started_at


def test_a_job_that_crashes_alone_is_charged_at_once_with_the_signal_or_status(workers, events):
    events.open("crash-1")
    jobs = {"status 3": faults.poison.enqueue("exit"), "SIGKILL": faults.poison.enqueue("oom")}
    workers.burst("--concurrency=1")
    for told, job in jobs.items():
        assert told in DeadLetter.objects.get(job=job).error
        assert history(job) == [("lost", True)]


def test_a_runner_that_stops_answering_is_replaced(workers):
    worker = workers.start(LONG_LEASE)
    [frozen] = worker.runner_pids()
    os.kill(frozen, signal.SIGSTOP)
    job = reaches(basics.noop.enqueue(), "done")
    assert (job.attempts, history(job)) == (1, [])
    assert f"Runner {frozen} does not answer" in worker.output


def test_a_worker_whose_runners_cannot_start_backs_off_and_exits_with_the_cause(workers, events):
    events.open("break imports")
    job = faults.innocent.enqueue()
    worker = workers.start(wait=False, settings=SABOTAGED)
    assert worker.wait() == 1
    assert "No module named 'just_deployed'" in worker.output
    assert "is ready" not in worker.output
    assert (fresh(job).state, fresh(job).attempts) == ("ready", 0)
    assert len(events.all("failed to start")) == 5
    for wait in ("250 ms", "500 ms", "1 s"):
        assert f"The next runner starts in {wait}." in worker.output
    assert events.all("failed to start")[4].time - events.all("failed to start")[3].time >= 1


def test_the_wait_before_a_restart_doubles_up_to_half_a_minute():
    assert [restart_delay(n) for n in (1, 2, 3, 4, 9, 10**6)] == [0, 0.25, 0.5, 1, 30, 30]


def test_a_worker_recovers_once_its_runners_can_start(workers, events):
    worker = workers.start(settings=SABOTAGED)
    events.open("break imports")
    os.kill(worker.runner_pids()[0], signal.SIGKILL)
    events.wait_for("failed to start")
    events.close("break imports")
    job = reaches(basics.noop.enqueue(), "done")
    assert (job.attempts, history(job)) == (1, [])


def test_a_worker_whose_loop_dies_exits_with_the_cause_and_charges_no_job(workers, events):
    job = faults.innocent.enqueue()
    worker = workers.start("--lease=2", settings=SABOTAGED)
    events.wait_for("started")
    events.open("break the loop")
    assert worker.wait() == 1
    assert "RuntimeError: a fault in the loop" in worker.output
    wait_for(lambda: not worker.processes())
    events.open("finish")
    workers.start()
    assert reaches(job, "done").failures == 0

"""The project's code, and its output, can never hold up a lease, an outcome or a stop."""

import os
import signal
import subprocess
import sys
from datetime import timedelta

import psutil
import pytest

from django_leasejobs.db import clock
from django_leasejobs.models import Job, Schedule
from tests.support.states import fresh, history, reaches
from tests.support.waiting import TIMEOUT, wait_for
from tests.support.workers import ROOT, environment
from tests.testapp.jobs import basics

MEDDLING = {"LEASEJOBS": {"IMPORTS": ["tests.testapp.meddling"]}}


def stored(name, **columns):
    now = clock()
    times = {"enqueued_at": now, "run_at": now, "due_at": now}
    return Job.objects.create(name=name, queue="default", state="ready", **times | columns)


def start(workers, *flags, where="", how="hang"):
    return workers.start("--lease=2", *flags, settings=MEDDLING, env={"MEDDLE": where, "HOW": how})


def outlives_its_lease(job):
    """Wait until the job's lease has been renewed to well beyond where it ends now."""
    later = fresh(job).leased_until + timedelta(seconds=3)
    wait_for(lambda: fresh(job).leased_until > later, what="the lease to be renewed")


def kill_the_runner(events):
    basics.gated.enqueue(1)
    os.kill(events.wait_for("started", n=1).pid, signal.SIGKILL)


def kill_a_job(events):
    stored("meddling.fail", failures=9)


def fire_a_schedule(events):
    Schedule.objects.create(name="often", handler=basics.noop.name, every=1)


@pytest.mark.parametrize(
    ("where", "how", "provoke"),
    [
        ("log", "hang", kill_the_runner),
        ("job_failed", "hold the GIL", kill_the_runner),
        ("job_dead_lettered", "exit", kill_a_job),
        ("job_enqueued", "hold the GIL", fire_a_schedule),
    ],
)
def test_leases_outcomes_and_the_stop_go_on_beside_the_projects_code(
    workers, events, where, how, provoke
):
    events.open("behave")
    worker = start(workers, where=where, how=how)
    events.close("behave")
    provoke(events)
    assert events.wait_for("meddled").pid != worker.pid
    job = basics.gated.enqueue(2)
    events.wait_for("started", n=2)
    outlives_its_lease(job)
    events.open("finish")
    assert (reaches(job, "done").attempts, history(job)) == (1, [])
    family = worker.processes()
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0
    assert not any(process.is_running() for process in family)


def test_a_project_process_that_dies_is_replaced_and_schedules_go_on(workers, events):
    worker = start(workers, where="job_enqueued", how="exit")
    fire_a_schedule(events)
    events.wait_for("meddled")
    events.open("behave")
    worker.wait_for_output("The project process exited with status 7")
    wait_for(lambda: Job.objects.filter(state="done").count() >= 3)


def test_a_worker_whose_project_process_cannot_start_exits_with_the_cause(workers):
    worker = workers.start(wait=False, settings=MEDDLING, env={"MEDDLE": "start"})
    assert worker.wait() == 1
    for text in ("just_deployed", "serves all queues", "The project process cannot start"):
        assert text in worker.output


@pytest.mark.parametrize("how", ["hang", "hold the GIL", "exit"])
def test_a_job_that_has_returned_is_done_whatever_its_receivers_do(workers, events, how):
    job = stored("meddling.quick")
    start(workers, where="job_succeeded", how=how)
    assert (reaches(job, "done").result, job.history.count()) == ("returned", 0)
    assert len(events.all("meddled")) == 1


def test_a_slow_receiver_of_a_limited_job_does_not_end_its_runner(workers, events):
    neighbour = basics.gated.enqueue()
    start(workers, where="job_succeeded")
    events.wait_for("started")
    reaches(stored("meddling.limited"), "done")
    outlives_its_lease(neighbour)
    events.open("finish")
    assert reaches(neighbour, "done").attempts == 1


@pytest.mark.parametrize(("name", "kind"), [("fail", "raised"), ("crash", "timeout")])
def test_a_slow_backoff_function_moves_a_retry_that_is_stored_already(workers, events, name, kind):
    # With six failures the default delay is minutes, so the job waits until the function answers.
    job = stored(f"meddling.{name}", failures=6)
    start(workers, "--grace=0" if name == "crash" else "--grace=3600")
    assert reaches(job, "scheduled").run_at < clock() + timedelta(minutes=10)
    events.open("behave")
    wait_for(lambda: fresh(job).run_at > clock() + timedelta(minutes=55))
    assert history(job) == [(kind, True)]


def test_output_that_no_one_reads_kills_no_job_and_holds_up_no_stop(transactional_db, events):
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    with pytest.raises(BlockingIOError):  # noqa: PT012
        while True:
            os.write(write_end, b"x" * 4096)
    os.set_blocking(write_end, True)
    jobs = [stored("meddling.quick") for _ in range(3)]
    worker = psutil.Popen(
        [sys.executable, "-m", "django", "runjobs", "--grace=1"],
        cwd=ROOT,
        env=environment(settings=MEDDLING),
        stdout=write_end,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        for job in jobs:
            assert reaches(job, "done").attempts == 1
        worker.terminate()
        assert worker.wait(TIMEOUT) == 0
    finally:
        if worker.is_running():
            worker.kill()
        os.close(read_end)
        os.close(write_end)


def test_a_job_is_judged_by_the_options_of_the_code_that_ran_it(workers, events, tmp_path):
    source = """if True:
        import time
        from django_leasejobs import job

        @job(max_attempts=1, timeout={timeout})
        def work(seconds):
            time.sleep(seconds)

        {more}"""
    module = tmp_path / "deployed.py"
    module.write_text(source.format(timeout=0.2, more=""))
    worker = workers.start(
        "--grace=0",
        settings={"LEASEJOBS": {"IMPORTS": ["deployed"]}},
        env={"PYTHONPATH": str(tmp_path)},
    )
    newer = stored("added")
    worker.wait_for_output("Leaving jobs of 'added'")
    module.write_text(source.format(timeout=600, more="job(name='added')(lambda: None)"))
    os.kill(worker.runner_pids()[0], signal.SIGKILL)
    reaches(newer, "done")
    assert reaches(stored("deployed.work", args=[1.5]), "done").attempts == 1

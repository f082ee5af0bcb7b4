"""`runjobs --inline`, and `breakpoint()` with and without it."""

import os
import signal
from datetime import timedelta
from urllib.request import urlopen

import pytest

from django_leasejobs import actions
from django_leasejobs.db import clock
from django_leasejobs.models import Job, Schedule
from tests.support.states import LONG_GRACE, fresh, history, reaches
from tests.support.system import HOST, free_port
from tests.support.waiting import wait_for
from tests.support.workers import ROOT
from tests.testapp.jobs import basics, inline, recurring

LIKE_WINDOWS = ("-m", "tests.support.like_windows")


@pytest.fixture
def terminal():
    """What is typed at `keys` can be read from `device`."""
    keys, device = os.openpty()
    yield keys, device
    os.close(keys)
    os.close(device)


def test_pdb_works_while_the_lease_is_renewed_and_schedules_fire(workers, terminal):
    keys, device = terminal
    job = inline.debugged.enqueue(20)
    worker = workers.start("--inline", "--lease=2", "--grace=0", stdin=device)
    worker.wait_for_output("(Pdb)")
    Schedule.objects.create(name="tick", handler=recurring.tick.name, every=1, overlap="skip")
    # By then the first lease has ended, and so has the handler's timeout.
    renewed_past = clock() + timedelta(seconds=4)
    wait_for(lambda: fresh(job).leased_until > renewed_past)
    tick = wait_for(Job.objects.filter(name=recurring.tick.name).first)
    assert tick.state == "ready"
    os.write(keys, b"p amount * 1001\n")
    worker.wait_for_output("20020")
    os.write(keys, b"continue\n")
    job = reaches(job, "done")
    assert (job.result, job.attempts) == ([20, False], 1)
    reaches(tick, "done")

    asynchronous = inline.adebugged.enqueue(3)
    worker.wait_for_output("(Pdb)", count=3)
    os.write(keys, b"amount = 4\ncontinue\n")
    assert reaches(asynchronous, "done").result == 4

    second = inline.debugged.enqueue(1)
    worker.wait_for_output("(Pdb)", count=5)
    worker.signal_group(signal.SIGINT)
    assert worker.wait() == 0
    assert (fresh(second).state, history(second)) == ("ready", [])


def test_an_ordinary_worker_fails_a_breakpoint_and_names_the_flag(workers):
    job = inline.debugged.enqueue(1)
    workers.burst(env={"PYTHONBREAKPOINT": ""})
    assert "runjobs --inline" in fresh(job).history.get().error


def test_it_works_without_what_windows_lacks(workers, events):
    port = free_port()
    first, second = inline.catch_a_signal.enqueue(), inline.catch_a_signal.enqueue()
    flaky, late = basics.flaky.enqueue(1), inline.overrun.enqueue()
    unknown, asynchronous = basics.noop.enqueue(), basics.agated.enqueue()
    Job.objects.filter(pk=unknown.pk).update(name="newer.code")
    flags = ("--inline", "--grace=0.4", f"--health-port={port}")
    worker = workers.start(*flags, program=LIKE_WINDOWS)

    events.wait_for("started")
    actions.cancel(Job.objects.filter(pk=asynchronous.pk))
    reaches(asynchronous, "cancelled")
    for job in map(fresh, (first, second)):
        assert job.result == [worker.pid, [True], None]
        assert (job.progress_done, job.progress_total) == (1, 2)
    assert reaches(flaky, "done").attempts == 2
    failure = reaches(late, "dead").history.get()
    assert (failure.kind, "in _hang" in failure.traceback) == ("timeout", True)
    assert (fresh(unknown).state, fresh(unknown).attempts) == ("ready", 0)
    with urlopen(f"http://{HOST}:{port}/") as response:
        assert response.status == 200

    cancelled = inline.hang.enqueue()
    events.wait_for("hanging", id=cancelled.pk)
    actions.cancel(Job.objects.filter(pk=cancelled.pk))
    reaches(cancelled, "cancelled")
    assert len(worker.processes()) == 1

    stuck = inline.never_stop.enqueue()
    events.wait_for("hanging", id=stuck.pk)
    worker.signal_group(signal.SIGINT)
    assert worker.wait() == 0
    assert (fresh(stuck).state, history(stuck)) == ("ready", [])


def test_a_burst_serves_its_queues_and_ends_a_call_that_blocks(workers):
    asleep, done = inline.oversleep.enqueue(), basics.noop.enqueue()
    other = basics.noop.using(queue="other").enqueue()
    workers.burst("--inline", "--queues=default", "--grace=0", "--concurrency=1")
    assert history(asleep) == [("timeout", True)]
    assert [fresh(job).state for job in (asleep, done, other)] == ["dead", "done", "ready"]


def test_a_job_has_the_grace_to_finish(workers, events):
    job, waiting = basics.gated.enqueue(), basics.noop.enqueue()
    worker = workers.start("--inline", LONG_GRACE)
    events.wait_for("started")
    worker.signal(signal.SIGTERM)
    worker.wait_for_output("Stopping")
    events.open("finish")
    assert worker.wait() == 0
    assert [fresh(each).state for each in (job, waiting)] == ["done", "ready"]


def test_it_outlives_an_outage_and_stops_a_limited_job_with_its_lease(proxy, workers, events):
    slow, after = inline.overrun_in_sql.enqueue(), basics.agated.enqueue()
    events.open("finish")
    worker = workers.start("--inline", "--lease=2", "--grace=0.2", database=proxy.database)
    reaches(slow, "dead")
    assert reaches(after, "done").attempts == 1

    job = inline.limited.enqueue()
    events.wait_for("hanging")
    proxy.swallow(new=True)
    events.wait_for("stopped")
    worker.wait_for_output("Waiting for it")
    proxy.restore()
    events.wait_for("hanging", attempt=2)
    assert fresh(job).failures == 0


@pytest.mark.parametrize("program", [("-m", "django"), LIKE_WINDOWS], ids=["posix", "windows"])
def test_a_reload_leaves_the_terminal_to_pdb(workers, terminal, tmp_path, program):
    keys, device = terminal
    source = "from django_leasejobs import job\n@job\ndef work():\n    {}\n    return {}\n"
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "__init__.py").touch()
    (tmp_path / "shop" / "jobs.py").write_text(source.format("breakpoint()", 1))
    job = basics.noop.enqueue()
    Job.objects.filter(pk=job.pk).update(name="shop.jobs.work")
    worker = workers.start(
        "--inline",
        "--reload",
        cwd=tmp_path,
        program=program,
        stdin=device,
        env={"PYTHONPATH": str(ROOT)},
        settings={"INSTALLED_APPS": ["django_leasejobs", "shop"], "ROOT_URLCONF": None},
    )
    worker.wait_for_output("(Pdb)")
    os.write(keys, b"p 6 * 7007\n")
    worker.wait_for_output("42042")
    (tmp_path / "shop" / "jobs.py").write_text(source.format("pass", 2))
    job = reaches(job, "done")
    assert (job.result, history(job)) == (2, [])

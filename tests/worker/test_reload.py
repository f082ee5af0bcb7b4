"""`--reload`, on a small project of its own."""

import signal
import time

import pytest

from django_leasejobs.models import Job
from tests.support.states import LONG_GRACE, LONG_LEASE, fresh, history, reaches
from tests.support.waiting import wait_for
from tests.support.workers import ROOT, SIGNALS_ARE_ONE
from tests.testapp.jobs import basics

JOBS = """
from django_leasejobs import job
from tests.support.events import emit, gate

@job(max_attempts=1)
def work():
    emit("started", version={version})
    gate("finish")
    return {version}
"""


@pytest.fixture
def shop(tmp_path):
    """An installed app with no jobs.py yet."""
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "__init__.py").touch()
    return tmp_path / "shop"


@pytest.fixture
def start(workers, shop):
    return lambda: workers.start(
        "--reload",
        LONG_LEASE,
        LONG_GRACE,
        cwd=shop.parent,
        env={"PYTHONPATH": str(ROOT)},
        settings={"INSTALLED_APPS": ["django_leasejobs", "shop"], "ROOT_URLCONF": None},
    )


def enqueue_work():
    job = basics.noop.using(delay=3600).enqueue()
    Job.objects.filter(pk=job.pk).update(name="shop.jobs.work", state="ready")
    return job


def test_a_new_or_changed_file_restarts_the_worker_and_costs_jobs_nothing(start, shop, events):
    job = enqueue_work()
    start()
    (shop / "jobs.py").write_text(JOBS.format(version=1))
    events.wait_for("started", version=1)
    (shop / "jobs.py").write_text(JOBS.format(version=2))
    events.wait_for("started", version=2)
    events.open("finish")
    job = reaches(job, "done")
    assert (job.result, job.failures, job.losses, history(job)) == (2, 0, 0, [])


def test_a_syntax_error_is_shown_and_outlived_until_it_is_mended(start, shop, events):
    worker = start()
    (shop / "jobs.py").write_text("def work(:\n")
    worker.wait_for_output("SyntaxError")
    worker.wait_for_output("It starts again when the code changes.")
    job = enqueue_work()
    events.open("finish")
    (shop / "jobs.py").write_text(JOBS.format(version=1))
    assert reaches(job, "done").result == 1


@pytest.mark.parametrize("signals", [1, 2])
def test_ctrl_c_stops_a_reloading_worker_like_any_other(start, shop, events, signals):
    (shop / "jobs.py").write_text(JOBS.format(version=1))
    job, worker = enqueue_work(), start()
    events.wait_for("started")
    worker.signal_twice()
    worker.wait_for_output("Stopping.")
    time.sleep(SIGNALS_ARE_ONE)
    if signals == 1:
        events.open("finish")
    else:
        worker.signal_group(signal.SIGINT)
    assert (worker.wait(), fresh(job).state) == (0, "done" if signals == 1 else "ready")
    assert not worker.processes()


def test_the_worker_does_not_outlive_its_watcher(start, shop, events):
    (shop / "jobs.py").write_text(JOBS.format(version=1))
    job, worker = enqueue_work(), start()
    events.wait_for("started")
    worker.signal(signal.SIGKILL)
    wait_for(lambda: not worker.processes())
    assert (fresh(job).state, history(job)) == ("ready", [])

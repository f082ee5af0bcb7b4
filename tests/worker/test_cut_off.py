"""A worker that cannot renew: its limited jobs stop with their leases, and its outcomes wait."""

import re
import sys
from pathlib import Path

import pytest

from django_leasejobs.models import Job
from django_leasejobs.worker.leases import pending
from tests.support.states import history, reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import faults, stressed


def test_a_limited_job_that_will_not_stop_is_killed_whatever_the_grace(proxy, workers, events):
    job, neighbour = stressed.exclusive.enqueue(heeds=False), faults.innocent.enqueue()
    worker = workers.start("--lease=3", "--grace=3600", database=proxy.database)
    runner = events.wait_for("started", count=2).pid
    proxy.swallow(new=True)
    wait_for(lambda: runner not in worker.runner_pids())
    proxy.restore()
    proxy.cut()
    events.wait_for("started", count=2, attempt=2)
    events.open("finish")
    for each in (job, neighbour):
        assert (reaches(each, "done").failures, history(each)) == (0, [])


def test_a_limited_job_has_stopped_before_its_successor_starts(proxy, workers, events):
    job, neighbour = stressed.exclusive.enqueue(heeds=True), faults.innocent.enqueue()
    cut_off = workers.start("--lease=6", "--grace=3600", database=proxy.database)
    runner = events.wait_for("started", count=2).pid
    workers.start()
    proxy.swallow(new=True)
    successor = events.wait_for("started", job=job.id, attempt=2)
    events.wait_for("running", attempt=2, count=10)
    assert events.all("running", attempt=1)[-1].time < successor.time
    assert runner in cut_off.runner_pids()  # It stopped when asked, so its neighbour runs on.
    events.open("finish")
    assert [reaches(each, "done").failures for each in (job, neighbour)] == [0, 0]


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_large_results_wait_out_an_outage_in_bounded_memory(own_postgres, workers, events):
    stressed.large.enqueue_many([{"megabytes": 1}] * 150)
    worker = workers.start("--concurrency=150")
    events.wait_for("started", count=150)
    before = peak_megabytes(worker.pid)
    own_postgres.stop()
    events.open("finish")
    worker.wait_for_output(" done in ", count=150)
    own_postgres.start()
    wait_for(lambda: Job.objects.filter(state="done", attempts=1).count() == 150)
    assert Job.objects.latest("id").result == "x" * 1_000_000
    assert peak_megabytes(worker.pid) - before < 75


def test_values_that_wait_come_back_whole_in_batches_of_bounded_size():
    values = {(n, 1): f"{n}\N{SNOWMAN}" * 50_000 for n in range(40)}
    waiting, seen = pending.Pending(), {}
    for lease, value in values.items():
        waiting.put(lease, value, pending.size_of(value))
    assert pending.size_of(*values.values()) > pending.MAX_IN_MEMORY
    for batch in waiting.batches():
        assert len("".join(batch.values()).encode()) <= pending.BATCH_BYTES
        seen |= batch
        for lease in batch:
            waiting.remove(lease)
    assert (seen, bool(waiting)) == (values, False)

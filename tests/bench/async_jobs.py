"""Thousands of async jobs on one loop: what they take, and what one bad job among them costs."""

import time

from tests.bench.harness import run
from tests.support.waiting import wait_for

HANDLERS = "tests.bench.async_handlers"
SESSIONS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend'
    AND pid <> pg_backend_pid()"""


def start_worker(bench, slots):
    settings = {"LEASEJOBS": {"IMPORTS": [HANDLERS]}}
    flags = (f"--async-concurrency={slots}", "-v0")
    return bench.workers.start(*flags, wait=False, settings=settings)


def wait_until(bench, condition, count, seconds=300):
    statement = f"SELECT count(*) FROM leasejobs_job WHERE {condition}"
    wait_for(lambda: time.sleep(0.25) or bench.sql(statement)[0][0] >= count, seconds)


def reads(bench):
    from django_leasejobs.models import Job
    from tests.bench.async_handlers import read_and_wait

    bench.reset()
    total = bench.scaled(10_000)
    read_and_wait.enqueue_many([{}] * total)
    worker = start_worker(bench, total)
    wait_until(bench, "progress_done = 1", total)
    first = Job.objects.earliest("started_at").started_at.timestamp()
    bench.report(f"{total:,} jobs have read a row and wait, after", time.time() - first, unit="s")
    bench.report("the worker's connections", bench.sql(SESSIONS)[0][0], "8 and its own")
    processes = worker.processes()
    memory = sum(process.memory_info().rss for process in processes) / 2**20
    bench.report(f"resident memory of its {len(processes)} processes", memory, "under 300", "MB")
    before = sum(sum(process.cpu_times()[:2]) for process in processes)
    time.sleep(10)
    cpu = sum(sum(process.cpu_times()[:2]) for process in processes) - before
    bench.report("while they wait, of a core", 100 * cpu / 10, unit="%")
    assert Job.objects.filter(state="leased", attempts=1).count() == total


def _one_among_many(bench, culprit, what, target=""):
    from django_leasejobs.models import Job
    from tests.bench.async_handlers import wait

    bench.reset()
    others = bench.scaled(1000) - 1
    wait.enqueue_many([{"seconds": 2}] * (others // 2))
    bad = culprit.enqueue()
    wait.enqueue_many([{"seconds": 2}] * (others - others // 2))
    start_worker(bench, others + 1)
    wait_until(bench, "state = 'done'", others)
    done = Job.objects.filter(state="done")
    seconds = (done.latest("finished_at").finished_at - bad.enqueued_at).total_seconds()
    bench.report(f"one job {what}: the other {others:,} are done after", seconds, target, "s")
    bench.report("failures charged to them", sum(job.failures for job in done), "0")
    bench.report("their starts, on average", sum(job.attempts for job in done) / others)
    wait_until(bench, f"id = {bad.pk} AND state = 'dead' AND failures = 1", 1)


def blocked(bench):
    from tests.bench.async_handlers import block

    _one_among_many(bench, block, "blocks the loop", "within 60")


def crash(bench):
    from tests.bench.async_handlers import kill_the_runner

    _one_among_many(bench, kill_the_runner, "kills its runner")


def main(bench):
    bench.run_parts(reads, blocked, crash)


if __name__ == "__main__":
    run(main)

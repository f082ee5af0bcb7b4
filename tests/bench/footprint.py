"""What a worker takes while idle, its memory, and the table's size under steady load."""

import subprocess
import sys
import time

from tests.bench.drain import start_worker
from tests.bench.harness import run
from tests.support.waiting import wait_for

# Resident memory less mapped files, which the kernel drops and reloads as it pleases.
BARE = "import django, psutil; django.setup(); m = psutil.Process().memory_info(); "
BARE += "print(m.rss - m.shared)"
STATEMENTS = """
    SELECT sum(calls) FROM pg_stat_statements
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())"""


def idle(bench):
    from tests.testapp.jobs.basics import noop

    bench.reset()
    bench.sql("CREATE EXTENSION IF NOT EXISTS pg_stat_statements")
    for number in range(200):
        noop.using(queue=f"q{number}").enqueue()
        noop.using(queue=f"q{number}", delay=86400).enqueue()
    start_worker(bench)
    time.sleep(5)
    processes, seconds = bench.workers.started[-1].processes(), 60 * bench.scale

    def used():
        return sum(sum(p.cpu_times()[:2]) for p in processes), float(bench.sql(STATEMENTS)[0][0])

    before = used()
    time.sleep(seconds)
    cpu, statements = (now - then for now, then in zip(used(), before, strict=True))
    bench.report("an idle worker with 200 queues, of a core", 100 * cpu / seconds, "under 1", "%")
    bench.report("its statements", (statements - 1) / seconds, "at most 3", "/s")


def memory(bench):
    from django_leasejobs.models import Job

    bench.reset()
    bare = int(subprocess.check_output([sys.executable, "-c", BARE]))
    total = bench.scaled(2_000_000)
    bench.fill(total, state="ready")
    bench.vacuum()
    first = Job.objects.order_by("id").first().id
    worker = bench.workers.start("--concurrency=16", "-v0", wait=False)
    for count in (total // 10, total):
        reached = Job.objects.filter(pk=first + count - 1, state="done")
        wait_for(lambda reached=reached: time.sleep(0.5) or reached.exists(), 900)
        roles = {worker.pid: "coordinator"} | dict.fromkeys(worker.runner_pids(), "runner")
        for process in worker.processes():
            name = roles.get(process.pid, "project process")
            used = process.memory_info()
            more = (used.rss - used.shared - bare) / 2**20
            bench.report(f"{name} after {count:,} jobs, over django.setup()", more, "25", "MB")


def steady(bench):
    from django_leasejobs.models import Job
    from tests.testapp.jobs.basics import noop

    bench.reset()
    bench.workers.start("-v0", wait=False, settings={"LEASEJOBS": {"KEEP": 20}})
    began, minute = time.monotonic(), 60 * bench.scale
    for tick in range(1, 1201):
        noop.enqueue_many({"n": n} for n in range(bench.scaled(1000)))
        time.sleep(max(0, began + tick * minute / 120 - time.monotonic()))
        if tick % 120 == 0:
            sizes = "SELECT pg_table_size('leasejobs_job'), pg_indexes_size('leasejobs_job')"
            table, indexes = (size / 2**20 for size in bench.sql(sizes)[0])
            what = f"minute {tick // 120}: {Job.objects.count():,} rows, indexes {indexes:.0f} MB"
            bench.report(f"{what}, table", table, "levels off", "MB")


def pruning(bench):
    from django_leasejobs.models import Job

    bench.reset()
    total = bench.scaled(400_000)
    bench.fill(total, state="ready")
    bench.vacuum()
    last = Job.objects.filter(pk=Job.objects.order_by("id").last().id, finished_at=None)
    bench.workers.start("--concurrency=16", "-v0", wait=False, settings={"LEASEJOBS": {"KEEP": 0}})
    wait_for(lambda: time.sleep(0.2) or not last.exists(), 600)
    left = Job.objects.count()
    bench.report(
        f"of {total:,} drained with KEEP=0, unpruned at the end", 100 * left / total, unit="%"
    )


def main(bench):
    bench.run_parts(idle, memory, pruning, steady)


if __name__ == "__main__":
    run(main)

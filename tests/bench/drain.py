"""The drain on a bad day against the drain on a good one, and how promptly jobs start."""

import os
import random
import statistics
import time

import psutil
import psycopg

from tests.bench.harness import run
from tests.support.waiting import wait_for

JOBS = 60_000
ROUNDS = 3


def drain(bench, *flags, **options):
    """The rate over a fresh backlog."""
    from django_leasejobs.models import Job
    from tests.testapp.jobs.basics import noop

    first = noop.enqueue().id
    noop.enqueue_many({} for _ in range(bench.scaled(JOBS)))
    bench.vacuum()
    return bench.drain_rate(Job.objects.filter(pk__gte=first), *flags, **options)


def usual(bench, **options):
    bench.reset()
    return drain(bench, **options)


def against_usual(bench, what, target, prepare, *flags):
    """The usual rate is taken before and after, so that drift falls on both sides alike."""
    before = [usual(bench) for _ in range(2)]
    bench.reset()
    prepare()
    rate = statistics.median(drain(bench, *flags) for _ in range(ROUNDS))
    plain = statistics.median([*before, usual(bench)])
    bench.report(f"drain {what}", 100 * rate / plain, target, "%")


def crowded(bench):
    from django_leasejobs import actions

    million = bench.scaled(1_000_000)

    def parked():
        bench.fill(million, state="ready", queue="'paused'")
        bench.fill(million, state="ready", queue="'unserved'")
        actions.pause("paused")

    for what, prepare, flags in [
        ("beside five million done rows", lambda: bench.fill(5 * million, state="done"), []),
        (
            "beside a million future jobs of higher priority",
            lambda: bench.fill(million, state="scheduled", priority=100),
            [],
        ),
        ("beside a million paused and a million unserved", parked, ["--queues=default,paused"]),
    ]:
        against_usual(bench, what, "at least 90", prepare, *flags)


def limits(bench):
    from django_leasejobs.models import Job
    from tests.testapp.jobs import basics
    from tests.testapp.jobs import bench as handlers

    def rate_beside(blocked):
        # Not --burst, which would wait a day for the blocked jobs.
        bench.reset()
        handlers.daily.enqueue_many({"n": n} for n in range(blocked))
        first = basics.noop.enqueue().id
        basics.noop.enqueue_many({} for _ in range(bench.scaled(JOBS)))
        last = basics.noop.enqueue()
        bench.vacuum()
        bench.workers.start("--concurrency=16", "-v0", wait=False)
        wait_for(lambda: time.sleep(0.2) or Job.objects.get(pk=last.id).state == "done", 300)
        return bench.rate_of(Job.objects.filter(pk__gte=first))

    pairs = [(rate_beside(bench.scaled(100_000)), rate_beside(0)) for _ in range(ROUNDS)]
    ratio = statistics.median(beside / plain for beside, plain in pairs)
    bench.report("drain beside 100,000 blocked jobs", 100 * ratio, "at least 90", "%")
    bench.reset()
    handlers.single_file.enqueue_many({"n": n} for n in range(bench.scaled(1500)))
    bench.report("max_running=1", bench.drain_rate(Job.objects.all()), "at least 100", "/s")


def observers(bench):
    """Signals and tracing that a project has at hand, but that these jobs do not use."""
    tasks = {"default": {"BACKEND": "django_leasejobs.backend.LeaseJobsBackend"}}
    # A runner imports the backend only along with a module that declares a task.
    imported = {"IMPORTS": ["django_leasejobs.backend"]}
    projects = {
        "with neither": {},
        "with OpenTelemetry imported": {"LEASEJOBS": {"IMPORTS": ["opentelemetry.trace"]}},
        "with the django.tasks backend": {"TASKS": tasks, "LEASEJOBS": imported},
    }
    rounds = [[usual(bench, settings=s) for s in projects.values()] for _ in range(ROUNDS + 2)]
    for index, what in list(enumerate(projects))[1:]:
        share = statistics.median(rates[index] / rates[0] for rates in rounds)
        bench.report(f"drain {what}", 100 * share, "at least 99", "%")


def start_worker(bench, *flags):
    """A quiet worker that has run a job, and so is known to be up."""
    from tests.testapp.jobs.basics import noop

    bench.workers.start("--concurrency=16", "-v0", *flags, wait=False)
    job = noop.using(priority=-100).enqueue()
    wait_for(lambda: time.sleep(0.2) or type(job).objects.get(pk=job.id).state == "done", 600)


def latenesses(delay):
    """Milliseconds from when each of a trickle of jobs could start until it did."""
    from django_leasejobs.models import Job
    from tests.testapp.jobs.bench import lateness

    ids = []
    for _ in range(40):
        ids.append(lateness.using(delay=delay).enqueue(time.time() + delay).id)
        time.sleep(random.uniform(0.1, 0.2))
    jobs = Job.objects.filter(pk__in=ids)
    wait_for(lambda: not jobs.exclude(state="done").exists())
    return [1000 * seconds for seconds in jobs.values_list("result", flat=True)]


def promptness(bench):
    from django_leasejobs.models import Job
    from tests.testapp.jobs.bench import nap

    bench.reset()
    start_worker(bench)
    bench.report("a delayed job starts late by, at worst", max(latenesses(1.3)), "100", "ms")
    bench.reset()
    nap.enqueue_many({"seconds": 0.1} for _ in range(bench.scaled(9600)))
    rate = bench.drain_rate(Job.objects.all(), "--concurrency=64")
    bench.report("64 threads' time in 100 ms handlers", 100 * rate * 0.1 / 64, "at least 95", "%")


def snapshot(bench):
    from django_leasejobs.models import Job
    from tests.testapp.jobs.basics import noop

    def hold():
        holder = psycopg.connect(os.environ["LEASEJOBS_TEST_POSTGRES"])
        holder.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        holder.execute("SELECT 1")
        return holder

    def backlog(held):
        bench.reset()
        noop.enqueue_many({} for _ in range(bench.scaled(500_000)))
        bench.vacuum()
        with hold() as holder:
            if not held:
                holder.rollback()
            start_worker(bench)
            pickup = statistics.median(latenesses(0))
            return bench.rate_of(Job.objects.filter(name=noop.name)), pickup

    (plain_rate, plain_pickup), (rate, pickup) = backlog(held=False), backlog(held=True)
    bench.report("drain of 500,000 under a held snapshot", 100 * rate / plain_rate, "80", "%")
    bench.report("pickup after it, against the usual", pickup / plain_pickup, "at most 2", "x")


def has_its_threads(worker):
    """A runner has started them once it is ready."""
    try:
        return any(process.num_threads() > 16 for process in worker.processes())
    except psutil.NoSuchProcess:  # An import can run a short program.
        return False


def many_workers(bench):
    from django_leasejobs import actions
    from django_leasejobs.models import Job, Worker
    from tests.testapp.jobs.basics import noop

    def total_rate(count):
        bench.reset()
        actions.pause("default")
        noop.enqueue_many({} for _ in range(bench.scaled(400_000)))
        bench.vacuum()
        started = [bench.workers.start("--concurrency=16", "-v0", wait=False) for _ in range(count)]
        wait_for(lambda: Worker.objects.count() == count, 300)
        wait_for(lambda: all(map(has_its_threads, started)), 300)
        said = [len(worker.output) for worker in started]  # So many are slow to start, and say so.
        actions.resume("default")
        left = Job.objects.filter(state="ready", apart=False)
        wait_for(lambda: time.sleep(1) or not left.exists(), 600)
        wait_for(lambda: not Job.objects.filter(finished_at=None).exists())
        for worker, before in zip(started, said, strict=True):
            assert not worker.output[before:], worker.output[before:]
        return bench.rate_of(Job.objects.all())

    rates = {count: total_rate(count) for count in (1, 2, 4, 32)}
    for count, rate in rates.items():
        bench.report(f"{count} workers", rate, unit="/s")
    bench.report("32 workers against the best", 100 * rates[32] / max(rates.values()), "70", "%")
    bench.report("deadlocks", bench.deadlocks(), "0")


def main(bench):
    bench.run_parts(promptness, limits, observers, crowded, snapshot, many_workers)


if __name__ == "__main__":
    run(main)

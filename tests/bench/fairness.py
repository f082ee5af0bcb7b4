"""Fair jobs against plain ones, a quiet tenant behind a flood, and the rate of ordered jobs."""

import statistics
import time

from tests.bench.harness import run
from tests.support.waiting import wait_for

JOBS = 100_000
ROUNDS = 3
THREADS = 8


def rate(bench, handler, call, jobs=JOBS):
    from django_leasejobs.models import Job

    bench.reset()
    handler.enqueue_many(map(call, range(bench.scaled(jobs))))
    bench.vacuum()
    return bench.drain_rate(Job.objects.all())


def rates(bench):
    from tests.testapp.jobs.bench import fair, unfair

    def over(handler, values):
        return rate(bench, handler, lambda n: {"tenant": n % values})

    cases = {
        "of one tenant alone": (1, "at least 85"),
        "over 100 values": (100, "at least 70"),
        "over 50,000 values": (bench.scaled(50_000), "at least 70"),
    }
    shares = {what: [] for what in cases}
    for _ in range(ROUNDS):
        plain = over(unfair, 100)
        for what, (values, _) in cases.items():
            shares[what].append(over(fair, values) / plain)
    for what, (_, target) in cases.items():
        bench.report(f"fair jobs {what}", 100 * statistics.median(shares[what]), target, "%")


def quiet_tenant(bench):
    """Each start is measured from the first moment after its enqueue at which a thread was free."""
    from django_leasejobs.models import Job
    from tests.testapp.jobs.bench import fair

    for seconds in (0.5, 0.001):
        bench.reset()
        flood = {"tenant": "flood", "seconds": seconds}
        fair.enqueue_many(flood for _ in range(bench.scaled(1_000_000)))
        bench.vacuum()
        bench.workers.start(f"--concurrency={THREADS}", "-v0", wait=False)
        done, waits = Job.objects.filter(state="done"), []
        wait_for(done.exists)
        for number in range(15):
            time.sleep(0.13)
            enqueued, job = time.time(), fair.enqueue(f"quiet {number}", 1e-9)
            started = wait_for(done.filter(pk=job.pk).first).result
            # A thread comes free within `seconds`. For long jobs, their results say when.
            ends = done.order_by("-finished_at").values_list("result", flat=True)[: 3 * THREADS]
            freed = [end for end in ends if enqueued <= end <= started] if seconds > 0.1 else []
            waits.append(started - min(freed, default=enqueued))
        what = f"a quiet tenant behind a million jobs of {seconds} s, at worst"
        bench.report(what, max(waits), "at most 0.2", "s")


def order(bench):
    from tests.testapp.jobs.bench import ordered

    for lines, jobs in (1, 2000), (1000, 30_000):
        found = rate(bench, ordered, lambda n, lines=lines: {"account": n % lines}, jobs)
        bench.report(f"ordered jobs in {lines:,} lines", found, unit="/s")


def main(bench):
    bench.run_parts(rates, quiet_tenant, order)


if __name__ == "__main__":
    run(main)

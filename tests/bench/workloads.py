"""Shapes of work that a queue is easily slow at, each against a plain drain in the same run."""

import statistics
import time

from tests.bench.harness import run
from tests.support.waiting import wait_for

ROUNDS = 3


def seconds_to_drain(bench, handler, calls, queues=1):
    """From the first start until the last outcome is stored."""
    bench.reset()
    handler.enqueue_many(calls)
    if queues > 1:
        bench.sql(f"UPDATE leasejobs_job SET queue = 'queue' || id % {queues}")
    bench.vacuum()
    bench.burst()
    [(took, not_run)] = bench.sql(
        """SELECT greatest(max(finished_at), (SELECT max(failed_at) FROM leasejobs_failure))
               - min(started_at), count(*) FILTER (WHERE attempts <> 1) FROM leasejobs_job"""
    )
    assert not not_run
    return took.total_seconds()


def failures(bench):
    from tests.testapp.jobs.bench import dies, fails, succeeds

    calls = [{"n": n} for n in range(bench.scaled(50_000))]
    rounds = [
        [seconds_to_drain(bench, handler, calls) for handler in (succeeds, fails, dies)]
        for _ in range(ROUNDS)
    ]
    for index, what in enumerate(["to be retried", "and die"], start=1):
        times = statistics.median(seconds[index] / seconds[0] for seconds in rounds)
        bench.report(f"{len(calls):,} jobs that raise {what}", times, "at most 4", "x")


def queues(bench):
    from tests.testapp.jobs.basics import noop

    calls, many = [{}] * bench.scaled(10_000), bench.scaled(2000)
    times = statistics.median(
        seconds_to_drain(bench, noop, calls, many) / seconds_to_drain(bench, noop, calls)
        for _ in range(ROUNDS + 2)
    )
    bench.report(f"{len(calls):,} jobs over {many:,} queues", times, "at most 2", "x")


def free_limit(bench):
    """Every other account has a job waiting, behind one that runs or that has spent its rate."""
    from django_leasejobs.models import Job
    from django_leasejobs.store.claim import ClaimingWorker
    from django_leasejobs.store.limits import LimitRequest, claim_limited
    from tests.testapp.jobs.basics import noop
    from tests.testapp.jobs.bench import daily_per_account, per_account

    count, elsewhere = bench.scaled(50_000), ClaimingWorker("elsewhere", 3600)
    for what, handler in {"full ones": per_account, "spent rates": daily_per_account}.items():
        bench.reset()
        handler.enqueue_many({"account": f"m{n}"} for n in range(count) for _ in range(2))
        bench.vacuum()
        keys = list(Job.objects.values_list("limit_key", flat=True).distinct())
        limit = handler.options.max_running, *(handler.options.rate or (None, None))
        for start in range(0, count, 1000):
            requests = [LimitRequest(key, 1, False, *limit) for key in keys[start : start + 1000]]
            assert len(claim_limited(elsewhere, "default", requests, 1000)) == len(requests)
        bench.vacuum()
        bench.workers.start("--concurrency=16", "-v0", wait=False)
        done, waits = Job.objects.filter(state="done"), []
        wait_for(done.filter(pk=noop.enqueue().pk).exists)
        for number in range(20):  # They sort before, among and after the others.
            time.sleep(0.23)
            enqueued, job = (
                time.time(),
                handler.enqueue(["a", "m25 ", "z"][number % 3] + str(number)),
            )
            waits.append(wait_for(done.filter(pk=job.pk).first, 120).result - enqueued)
        bench.report(
            f"a free limit behind {count:,} {what}, at worst", max(waits), "at most 1", "s"
        )


def main(bench):
    bench.run_parts(queues, free_limit, failures)


if __name__ == "__main__":
    run(main)

"""Workflows: the rate of steps, and what suspended jobs and large gathers cost."""

import time

from tests.bench.harness import median_seconds, peak_megabytes, run


def main(bench):
    bench.run_parts(steps, suspended, open_gathers, large_gather)


def steps(bench):
    from django_leasejobs.models import Job, Step
    from tests.testapp.jobs.bench import five_steps

    for size, concurrency, atomic in [(10_000, 16, False), (10_000, 128, False), (1000, 16, True)]:
        bench.reset()
        size = bench.scaled(size)  # noqa: PLW2901
        five_steps.enqueue_many({"atomic": atomic} for _ in range(size))
        rate = bench.drain_rate(Job.objects.all(), f"--concurrency={concurrency}")
        assert Step.objects.filter(state="done").count() == 5 * size
        what = f"workflows of five {'atomic ' * atomic}steps, on {concurrency} threads"
        bench.report(what, rate, unit="/s")


def suspend(bench, count):
    """As many jobs that wait for an event, with the rows that a worker would have written."""
    name = "tests.testapp.jobs.bench.waiter"
    bench.fill(count, state="waiting", name=name, due_at="NULL", workflow="'recorded'")
    bench.sql("""
        WITH steps AS (
            INSERT INTO leasejobs_step (job_id, position, kind, name, key, number, state,
                attempts, failures, started_at, until)
            SELECT id, 1, 'event', 'go:' || (kwargs::json ->> 'n'), '', 1, 'waiting',
                0, 0, now(), now() + interval '1 day'
            FROM leasejobs_job WHERE state = 'waiting' RETURNING id, job_id, name, until)
        INSERT INTO leasejobs_wait (job_id, step_id, event, due_at)
        SELECT job_id, id, name, until FROM steps""")


def suspended(bench):
    from django_leasejobs.models import Job
    from django_leasejobs.store import poll
    from django_leasejobs.workflows import send
    from tests.testapp.jobs.basics import noop
    from tests.workflows.copies import buffers

    count, size = bench.scaled(1_000_000), bench.scaled(50_000)

    def measure(what):
        bench.vacuum()
        seconds, read = median_seconds(poll.find_work, 301), buffers(poll.find_work)
        bench.report(f"buffers that an idle poll reads, with {what}", read)
        first = noop.enqueue().pk
        noop.enqueue_many({"n": n} for n in range(size))
        bench.sql("CHECKPOINT")
        rate = bench.drain_rate(Job.objects.filter(pk__gte=first))
        bench.sql("DELETE FROM leasejobs_job WHERE id >= %s", [first])
        return seconds, rate

    bench.reset()
    before = measure("no job")
    suspend(bench, count)
    beside = [measure(f"{count:,} suspended workflows") for _ in range(2)]
    bench.workers.start()
    job, began = Job.objects.get(pk=Job.objects.order_by("pk")[0].pk), time.perf_counter()
    send(f"go:{job.kwargs['n']}", "woken")
    assert job.get_result(60) == "woken"
    bench.report(
        "from a send to the end of its job", (time.perf_counter() - began) * 1e3, unit="ms"
    )
    bench.reset()
    usual = [before, measure("no job")]
    seconds, rate = (
        sum(each[n] for each in beside) / sum(each[n] for each in usual) for n in (0, 1)
    )
    bench.report("an idle poll's time, against the usual", 100 * seconds, "at most 110", "%")
    bench.report("the plain drain beside them, against the usual", 100 * rate, "at least 90", "%")


def open_gathers(bench):
    """One of each is made in the ordinary way, and its rows are copied."""
    from django_leasejobs import batch
    from django_leasejobs.store import poll
    from django_leasejobs.testing import drain
    from tests.testapp.jobs.bench import child, parent
    from tests.workflows.copies import buffers, multiply

    count, member = bench.scaled(20_000), child.using(queue="unserved").bind(1)

    def open_batch():
        with batch() as members:
            members.add(member)

    kinds = {"plain jobs": member.enqueue, "open batches": open_batch}
    for kind, make_one in (kinds | {"gathers": lambda: parent.enqueue(1, "unserved")}).items():
        bench.reset()
        make_one()
        drain(queues="default")
        multiply(count - 1)
        bench.vacuum()
        poll.find_work()
        bench.report(
            f"buffers that an idle poll reads, with {count:,} {kind}", buffers(poll.find_work)
        )


def large_gather(bench):
    from tests.testapp.jobs.bench import parent

    bench.reset()
    worker = bench.workers.start("--concurrency=16", "-v0", wait=False)

    def peak_after(count):
        assert parent.enqueue(count).get_result(900) == sum(range(count))
        [runner] = worker.runner_pids()
        return peak_megabytes(runner)

    size = bench.scaled(100_000)
    before, began = peak_after(size // 10), time.perf_counter()
    growth = peak_after(size) - before
    bench.report(f"one gather of {size:,} children", time.perf_counter() - began, unit="s")
    bench.report("the runner's peak memory, beyond that for a tenth", growth, "its results", "MB")


if __name__ == "__main__":
    run(main)

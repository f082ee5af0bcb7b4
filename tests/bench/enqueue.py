"""What enqueuing costs: one job, a million, and many callers at once."""

import statistics
import time

from tests.bench.harness import peak_megabytes, run

CALLER = """
import time
from tests.testapp.jobs.basics import noop
noop.enqueue()
time.sleep(max(0, {start} - time.time()))
while time.time() < {start} + {seconds}:
    noop.enqueue(n=1)
"""


def rate(action, count):
    began = time.perf_counter()
    for n in range(count):
        action(n)
    return count / (time.perf_counter() - began)


def one(bench):
    from django.utils import timezone

    from django_leasejobs.models import Job
    from tests.testapp.jobs.basics import noop

    def create(n):
        now = timezone.now()
        times = {"enqueued_at": now, "run_at": now, "due_at": now}
        Job.objects.create(name=noop.name, queue="default", state="ready", kwargs={"n": n}, **times)

    count = bench.scaled(1000)
    pairs = [(rate(lambda n: noop.enqueue(n=n), count), rate(create, count)) for _ in range(5)]
    bench.report("enqueue", statistics.median(ours for ours, _ in pairs), unit="/s")
    ratio = statistics.median(ours / theirs for ours, theirs in pairs)
    bench.report("enqueue's rate against Job.objects.create", ratio, "at least 1", "x")


def many(bench):
    from tests.testapp.jobs.basics import noop

    def bulk(count):
        bench.reset()
        return count * rate(lambda _: noop.enqueue_many({"n": n} for n in range(count)), 1)

    def loop():
        bench.reset()
        return rate(lambda n: noop.enqueue(n=n), bench.scaled(3000))

    bulk(bench.scaled(50_000))
    before, memory = loop(), peak_megabytes()
    million = bulk(bench.scaled(1_000_000))
    bench.report("enqueue_many of a million", million, unit="/s")
    bench.report("against an enqueue loop", 2 * million / (before + loop()), "at least 30", "x")
    bench.report("peak memory over that of 50,000", peak_megabytes() - memory, "flat", "MB")


def concurrent(bench):
    from django_leasejobs.models import Job

    def together(listen):
        bench.reset()
        # It hears every NOTIFY and runs nothing, so both sides have the same two cores.
        bench.workers.start("--queues=none", settings={"LEASEJOBS": {"LISTEN": listen}})
        script = CALLER.format(start=time.time() + 8, seconds=4 * bench.scale)
        options = {"settings": {"LEASEJOBS": {"LISTEN": listen}}}
        callers = [bench.workers.manage("shell", "-v0", "-c", script, **options) for _ in range(16)]
        time.sleep(8 + 4 * bench.scale)
        assert [caller.wait() for caller in callers] == [0] * 16
        return Job.objects.count()

    ratio = statistics.median(together(None) / together(False) for _ in range(3))
    bench.report("16 enqueuers with NOTIFY against without", 100 * ratio, "at least 90", "%")


def main(bench):
    bench.run_parts(one, many, concurrent)


if __name__ == "__main__":
    run(main)

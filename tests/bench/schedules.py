"""Schedules: what many idle ones cost, how fast they fire when all are due, and how punctually."""

import time
from datetime import datetime

from tests.bench.harness import median_seconds, run
from tests.support.waiting import wait_for

NOOP = "tests.testapp.jobs.basics.noop"
ZONES = ("UTC", "Europe/London", "Africa/Abidjan", "Atlantic/Reykjavik")


def create(bench, count):
    from django_leasejobs.models import Schedule

    bench.reset()
    rows = (
        Schedule(
            name=f"customer-{n}",
            handler=NOOP,
            kwargs={"customer": n},
            cron="0 0 1 1 *",
            timezone=ZONES[n % len(ZONES)],
        )
        for n in range(count)
    )
    Schedule.objects.bulk_create(rows, batch_size=2000)
    bench.vacuum()


def idle_costs():
    """Seconds for a hundred of a worker's ticks, and for as many of the health check's queries."""
    from django_leasejobs import schedules
    from django_leasejobs.models import Schedule
    from django_leasejobs.store.poll import find_work

    def ticks():
        for _ in range(100):
            find_work()
            schedules.sync("benchmark")

    def health():
        for _ in range(100):
            assert not Schedule.objects.overdue().exists()
            assert not Schedule.objects.failing().exists()

    return median_seconds(ticks, 5), median_seconds(health, 5)


def firing_rate(bench, count):
    """Schedules a second that one worker fires, when all became due at one instant."""
    from django.db.models import Max, Min

    from django_leasejobs.models import Job, Schedule

    bench.sql("UPDATE leasejobs_schedule SET next_run_at = next_run_at - interval '1 year'")
    bench.vacuum()
    worker = bench.workers.start("-v0", wait=False)
    due = Schedule.objects.filter(next_run_at__lte=datetime.now().astimezone())
    wait_for(lambda: time.sleep(0.2) or not due.exists(), 600)
    worker.kill()
    assert Job.objects.count() == count
    first = Job.objects.aggregate(at=Min("enqueued_at"))["at"]
    last = Job.objects.aggregate(at=Max("enqueued_at"))["at"]
    # A batch's jobs share one time, so the clock starts when the first batch is in.
    later = Job.objects.filter(enqueued_at__gt=first).count()
    return later / (last - first).total_seconds()


def longest_delay(bench, occurrences):
    """The most seconds from an occurrence to its job's start."""
    from django_leasejobs.models import Job, Schedule

    bench.sql("TRUNCATE leasejobs_job")
    bench.workers.start()
    Schedule.objects.create(name="every-second", handler=NOOP, every=1, catch_up="all")
    done = Job.objects.filter(state="done")
    wait_for(lambda: time.sleep(0.2) or done.count() >= occurrences)
    bench.stop_workers()
    return max(
        (job.started_at - datetime.fromisoformat(job.meta["occurrence"])).total_seconds()
        for job in done
    )


def main(bench):
    count = max(bench.scaled(50_000), 1500)
    create(bench, 10)
    few = idle_costs()
    create(bench, count)
    many = idle_costs()
    bench.report(f"an idle tick, {count:,} schedules against 10", many[0] / few[0], "about 1", "x")
    bench.report(f"asking which are overdue, {count:,} against 10", many[1] / few[1], unit="x")
    rate = firing_rate(bench, count)
    bench.report(f"firing {count:,} at once, one worker that runs them too", rate, "2,000", "/s")
    delay = longest_delay(bench, max(bench.scaled(10), 3))
    bench.report("from an occurrence to its job's start, at worst", delay, "under 1", "s")


if __name__ == "__main__":
    run(main)

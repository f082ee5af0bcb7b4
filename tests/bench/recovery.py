"""How long each kind of fault holds work up. The tests show the order of events, not the time."""

import os
import signal
import time
from datetime import timedelta

from django.db import connection
from django.utils.timezone import now

from tests.bench.harness import run
from tests.support.events import VARIABLE, Events
from tests.support.proxy import Proxy
from tests.support.waiting import wait_for

ROUNDS = 5
LEASE = 6


def worst(bench, what, target, trial):
    """Report the longest of several trials, each of which starts afresh and returns seconds."""
    seconds = []
    for number in range(ROUNDS):
        bench.reset()
        directory = bench.directory / f"{trial.__name__}-{number}"
        directory.mkdir()
        os.environ[VARIABLE] = str(directory)
        seconds.append(trial(bench.workers, Events(directory)))
    bench.report(what, max(seconds), f"at most {target}", "s")


def killed_worker(workers, events):
    from tests.testapp.jobs.basics import gated

    other = workers.start(f"--lease={LEASE}")
    other.freeze()
    holder = workers.start(f"--lease={LEASE}")
    gated.enqueue()
    events.wait_for("started")
    killed_at = time.time()
    holder.kill()
    other.thaw()
    return events.wait_for("started", attempt=2).time - killed_at


def killed_runner(workers, events):
    from django_leasejobs.models import Failure
    from tests.testapp.jobs.basics import gated

    gated.enqueue()
    workers.start()
    runner, killed_at = events.wait_for("started").pid, time.time()
    os.kill(runner, signal.SIGKILL)
    return wait_for(Failure.objects.first).failed_at.timestamp() - killed_at


def hung_handler(workers, events):
    from django_leasejobs.models import Failure
    from tests.testapp.jobs.faults import hang

    hang.enqueue("c")
    workers.start("--grace=2")
    began = events.wait_for("hanging").time
    return wait_for(Failure.objects.first).failed_at.timestamp() - began


def hoarded_jobs(workers, events):
    from tests.testapp.jobs.basics import gated, noop

    idle = workers.start("--concurrency=2")
    idle.freeze()
    noop.using(priority=1).enqueue_many({} for _ in range(3000))
    gated.enqueue_many({"n": n} for n in range(4))
    workers.start("--concurrency=2")
    first = events.wait_for("started")
    idle.thaw()
    return events.wait_for("started", count=4).time - first.time


def swallowed_packets(workers, events):
    from tests.testapp.jobs.basics import mark

    with Proxy(connection.settings_dict["HOST"], connection.settings_dict["PORT"]) as proxy:
        workers.start(f"--lease={LEASE}", database=proxy.database)
        swallowed_at = time.time()
        proxy.swallow()
        mark.enqueue(1)
        return events.wait_for("ran").time - swallowed_at


def faults(bench):
    for what, target, trial in [
        (f"a killed worker's job restarts, with a lease of {LEASE} s", LEASE + 2, killed_worker),
        ("a killed runner's job is ready again", 1, killed_runner),
        ("a handler stuck in C is ended, with 1 s of timeout and 2 of grace", 3, hung_handler),
        ("slow jobs behind 3,000 fast ones reach a second worker", 2, hoarded_jobs),
        (f"work resumes after packets vanish, with a lease of {LEASE} s", LEASE, swallowed_packets),
    ]:
        worst(bench, what, target, trial)


def upkeep(bench):
    """Four workers prune, promote and reclaim a million rows, while new jobs keep coming."""
    from django_leasejobs.models import Job
    from tests.testapp.jobs.bench import lateness

    bench.reset()
    past, parked = "now() - interval '30 days'", "'parked'"
    bench.fill(bench.scaled(500_000), state="done", finished_at=past)
    bench.fill(bench.scaled(450_000), state="scheduled", queue=parked, run_at=past)
    bench.fill(bench.scaled(50_000), state="leased", queue=parked, leased_until=past, token=1)
    bench.vacuum()
    flags = ("--queues=default", "-v0")
    for _ in range(4):
        bench.workers.start(*flags, wait=False)
    undone = [
        Job.objects.filter(state="scheduled"),
        Job.objects.filter(state="leased", queue="parked"),
        Job.objects.filter(state="done", key_held=False, finished_at__lt=now() - timedelta(days=1)),
    ]
    first = lateness.enqueue(time.time())
    wait_for(Job.objects.filter(pk=first.id, state="done").exists)
    began, ids = time.monotonic(), []
    while any(rows.exists() for rows in undone):
        ids.append(lateness.enqueue(time.time()).id)
        time.sleep(0.5)
    bench.report("four workers tidy a million rows in", time.monotonic() - began, unit="s")
    jobs = Job.objects.filter(pk__in=ids)
    wait_for(lambda: not jobs.exclude(state="done").exists())
    waits = jobs.values_list("result", flat=True)
    bench.report("meanwhile a new job waits, at worst", max(waits), unit="s")
    bench.report("deadlocks", bench.deadlocks(), "0")


def main(bench):
    bench.run_parts(faults, upkeep)


if __name__ == "__main__":
    run(main)

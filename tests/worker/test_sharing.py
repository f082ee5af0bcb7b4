"""Work spreads over workers, and no queue starves."""

import pytest

from django_leasejobs.models import Job
from tests.support.states import LONG_LEASE, reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics, faults


def test_slow_jobs_after_thousands_of_fast_ones_spread_to_an_idle_worker(workers, events):
    basics.noop.using(priority=1).enqueue_many({} for _ in range(3000))
    faults.innocent.enqueue_many({"n": n} for n in range(4))
    busy = workers.start("--concurrency=2", LONG_LEASE)
    events.wait_for("started", count=2)
    # No thread comes free and no lease ends, so only a hand-back can give it the other two.
    idle = workers.start("--concurrency=2", LONG_LEASE)
    events.wait_for("started", count=4)
    runners = sorted(event.pid for event in events.all("started"))
    assert runners == sorted(2 * (busy.runner_pids() + idle.runner_pids()))
    events.open("finish")
    wait_for(lambda: Job.objects.filter(state="done", attempts=1).count() == 3004)


@pytest.mark.parametrize("flags", [[], ["--queues=loud,quiet", "--concurrency=1"]])
def test_an_endless_flood_of_urgent_jobs_does_not_starve_another_queue(workers, events, flags):
    loud = faults.flood.using(queue="loud", priority=100)
    loud.enqueue_many({"queue": "loud", "priority": 100} for _ in range(2000))
    quiet = basics.noop.using(queue="quiet", priority=-100)
    before = quiet.enqueue()
    workers.start(*flags)
    reaches(before, "done")
    events.wait_for("flooding")
    reaches(quiet.enqueue(), "done")
    assert Job.objects.filter(queue="loud").exclude(state="done").count() >= 2000

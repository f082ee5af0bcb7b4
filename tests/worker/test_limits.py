"""Limits hold across workers, and are used to the full."""

from itertools import accumulate

import pytest

from django_leasejobs import actions
from django_leasejobs.models import Job, Start, Worker
from django_leasejobs.store import limits
from django_leasejobs.store.claim import ClaimingWorker
from tests.store.helpers import Elsewhere
from tests.support.states import fresh
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics, limited


def count(state):
    return Job.objects.filter(state=state).count()


def settle():
    """Wait until a worker has had the chance to take more: it ran two later jobs in turn."""
    for _ in range(2):
        job = basics.noop.enqueue()
        wait_for(lambda job=job: fresh(job).state == "done")


def test_max_running_is_never_exceeded_across_workers(workers, events):
    for _ in range(3):
        workers.start(wait=False)
    wait_for(lambda: Worker.objects.count() == 3)
    limited.three_at_a_time.enqueue_many({"n": n} for n in range(150))
    wait_for(lambda: count("done") == 150)
    running = accumulate(1 if event.name == "started" else -1 for event in events.all())
    assert max(running) <= 3
    assert set(Job.objects.values_list("attempts", flat=True)) == {1}


def test_workers_that_count_at_the_same_moment_do_not_both_see_room(transactional_db):
    def claim_limited(key):
        return limits.claim_limited(
            ClaimingWorker("w", 30),
            "default",
            [limits.LimitRequest(key, 9, False, 2, None, None)],
            9,
        )

    for tenant in range(15):
        limited.two_per_tenant.enqueue_many({"n": n, "tenant": tenant} for n in range(9))
        key = f"{limited.two_per_tenant.name} {tenant}"
        racers = [Elsewhere(lambda key=key: claim_limited(key)) for _ in range(4)]
        assert sum(len(racer.result()) for racer in racers) == 2


def test_each_value_of_limit_by_has_its_own_limit_and_uses_all_of_it(workers, events):
    limited.two_per_tenant.enqueue_many({"n": n, "tenant": t} for t in "ab" for n in range(4))
    workers.start()
    events.wait_for("started", count=4)
    settle()
    assert sorted((e["tenant"], e["n"]) for e in events.all("started")) == [
        ("a", 0), ("a", 1), ("b", 0), ("b", 1),
    ]  # fmt: skip
    events.open("finishb")
    events.wait_for("ended", tenant="b", count=4)
    assert count("blocked") == 2


def test_more_limits_than_one_page_are_all_served(workers, events):
    limited.two_per_tenant.enqueue_many({"n": n, "tenant": n % 450} for n in range(1350))
    for tenant in range(450):
        events.open(f"finish{tenant}")
    workers.burst("-v0")
    assert count("done") == 1350


def test_within_a_limit_priority_and_order_hold(workers, events):
    for n, priority in enumerate([0, 0, 5, -5, 5]):
        limited.one_at_a_time.using(priority=priority).enqueue(n, "pass")
    workers.burst()
    assert [event["n"] for event in events.all("started")] == [2, 4, 0, 1, 3]


def test_queues_that_share_a_limit_take_turns(workers, events):
    for queue, first in (("bulk", 0), ("urgent", 100)):
        limited.single_file.using(queue=queue).enqueue_many({"n": first + n} for n in range(20))
    workers.burst()
    from_urgent = [event["n"] >= 100 for event in events.all("started")]
    assert 8 <= sum(from_urgent[:20]) <= 12


def test_a_retry_a_crash_and_a_cancellation_each_free_the_slot(workers, events):
    jobs = [
        limited.one_at_a_time.enqueue(n, how) for n, how in enumerate(["raise", "crash", "wait"])
    ]
    last = limited.one_at_a_time.enqueue(3, "pass")
    workers.start("--lease=3")
    events.wait_for("started", n=2)
    assert fresh(last).state == "blocked"
    actions.cancel(jobs[2])
    wait_for(lambda: fresh(last).state == "done")
    assert [fresh(job).state for job in jobs] == ["scheduled", "done", "cancelled"]
    assert fresh(last).attempts == 1


def test_a_dead_workers_slot_is_freed_with_its_lease(workers, events):
    limited.one_at_a_time.enqueue_many({"n": n} for n in range(2))
    doomed = workers.start("--lease=2")
    events.wait_for("started", n=0)
    doomed.kill()
    events.open("finish")
    workers.burst("--lease=2")
    assert [event["n"] for event in events.all("started")] == [0, 0, 1]


def test_a_rate_holds_for_starts_across_workers_and_after_a_pause(workers, events):
    actions.pause("default")
    limited.five_a_second.enqueue_many({"n": n} for n in range(17))
    workers.start(wait=False)
    workers.start()
    actions.resume("default")
    events.wait_for("started", count=17)
    # A handler's first line comes a moment after its start, which a busy machine can stretch.
    times = sorted(Job.objects.values_list("started_at", flat=True))
    assert min((b - a).total_seconds() for a, b in zip(times, times[5:], strict=False)) >= 1


def test_a_rate_outlasts_its_jobs_and_its_worker(workers, events):
    limited.two_an_hour.enqueue_many({"n": n} for n in range(3))
    for _ in range(2):
        worker = workers.start(settings={"LEASEJOBS": {"KEEP": 0}})
        events.wait_for("started", count=2)
        wait_for(lambda: Job.objects.count() == 1)
        worker.signal(15)
        worker.wait()
    assert (Job.objects.get().state, Start.objects.count()) == ("blocked", 2)


@pytest.mark.parametrize(
    ("limit", "running"),
    [('{"max_running": 3}', 3), ("{}", 5), ('{"max_running": 1, "limit_by": "{tenant}"}', 2)],
    ids=["raised", "removed", "divided"],
)
def test_a_changed_limit_applies_to_jobs_that_already_wait(workers, events, limit, running):
    limited.changing.enqueue_many({"n": n, "tenant": n % 2} for n in range(5))
    workers.start(env={"LIMIT": limit})
    events.wait_for("started", count=running)
    settle()
    assert len(events.all("started")) == running


def test_a_new_limit_applies_to_jobs_that_were_enqueued_without_one(workers, events):
    limited.changing.enqueue_many({"n": n} for n in range(5))
    Job.objects.update(state="ready", limit_key=None)
    workers.start()
    wait_for(lambda: events.all("started") and count("blocked") == 4)
    assert len(events.all("started")) == 1
    assert sorted(Job.objects.values_list("attempts", flat=True)) == [0, 0, 0, 0, 1]


def test_a_limit_by_that_never_repeats_does_not_keep_its_job_from_running(workers):
    job = limited.never_the_same_limit.enqueue()
    workers.burst()
    assert fresh(job).state == "done"

"""A worker's choice of where to claim, when there are very many queues or limits."""

import time

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_leasejobs import actions
from django_leasejobs.core.options import Options
from django_leasejobs.execution.claim_policy import ClaimPolicy
from django_leasejobs.execution.job_source import Capacity
from django_leasejobs.execution.limited_jobs import LimitedJobs
from django_leasejobs.models import Job
from django_leasejobs.store import limits, poll
from django_leasejobs.store.claim import ClaimingWorker, claim_from_each
from tests.store.helpers import succeed
from tests.support.waiting import wait_for
from tests.testapp.jobs.basics import noop
from tests.testapp.jobs.bench import per_account

WORKER = ClaimingWorker("w", 30)
QUEUES = [f"q{number}" for number in range(12)]


def room(jobs):
    return Capacity(jobs, prefetch=jobs, isolated=True, suspect=True)


def polled():
    policy = ClaimPolicy(WORKER, lambda name: None)
    for place in poll.find_work().places:
        policy.wake(*place)
    return policy


def test_one_claim_takes_the_first_jobs_of_many_queues(db):
    for queue in QUEUES:
        for priority in (0, 100, -100):
            noop.using(queue=queue, priority=priority).enqueue()
    policy = polled()
    actions.pause("q3")
    first, second = policy.claim(room(25)), policy.claim(room(25))
    served = [queue for queue in QUEUES if queue != "q3"]
    assert sorted((c.queue, -c.rank) for c in first) == sorted(
        (queue, priority) for queue in served for priority in (100, 0)
    )
    assert sorted((c.queue, -c.rank) for c in second) == sorted((q, -100) for q in served)
    assert set(Job.objects.filter(state="ready").values_list("queue", flat=True)) == {"q3"}


def test_with_fewer_threads_than_queues_each_queue_has_its_turn(db):
    for queue in QUEUES:
        noop.using(queue=queue).enqueue_many([{}] * 3)
    policy = polled()
    turns = [policy.claim(room(4)._replace(prefetch=0)) for _ in range(3)]
    assert sorted(claim.queue for claims in turns for claim in claims) == sorted(QUEUES)


def test_a_claim_from_many_queues_resumes_in_each_and_leaves_unknown_handlers(db):
    a1, a2, b1, _ = (noop.using(queue=queue).enqueue() for queue in "aabb")
    [first] = claim_from_each(WORKER, {"a": None}, 1)
    Job.objects.filter(pk=a1.id).update(state="ready", leased_until=None)
    starts = {"a": first.position, "b": None}
    assert claim_from_each(ClaimingWorker("w", 30, unknown_names={noop.name}), starts, 1) == []
    assert [claim.id for claim in claim_from_each(WORKER, starts, 1)] == [a2.id, b1.id]


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("django_leasejobs.execution.limit_search.pause_after", lambda seconds: 0)


class Limits(LimitedJobs):
    """Its sweep is twenty pages long. Every limit in it is full, and has a job waiting."""

    page_size = 3

    def __init__(self):
        super().__init__(WORKER, "default", lambda name: self.options)
        self.options = per_account.options
        per_account.enqueue_many({"account": f"{n:02}"} for n in range(60) for _ in range(2))
        self.running = []
        while self.due <= time.monotonic():
            self.running += self.claim(room(100))
        assert len(self.running) == 60

    def soon(self):
        """What it claims in fewer steps than the sweep needs to get far."""
        return [claim for _ in range(3) for claim in self.claim(room(100))]


def test_a_new_limit_does_not_wait_for_the_sweep_over_full_ones(db):
    source = Limits()
    job = per_account.enqueue("zz")
    source.wake(None)
    assert [claim.id for claim in source.soon()] == [job.id]


def test_a_freed_slot_does_not_wait_for_the_sweep_over_full_limits(db):
    source = Limits()
    succeed(ended := source.running[40])
    source.wake(ended.limit_key)
    assert [claim.limit_key for claim in source.soon()] == [ended.limit_key]


def test_a_rate_is_asked_again_when_it_has_room_and_with_no_new_sweep(db):
    source = Limits()
    source.options = Options(rate=(1, 0.2))
    per_account.enqueue_many([{"account": "zz"}] * 2)
    key = Job.objects.latest("id").limit_key
    source.wake(key)
    [first] = source.claim(room(100))
    limits.confirm_starts([first.lease])
    source.wake(key)
    [second] = wait_for(lambda: source.due <= time.monotonic() and source.claim(room(100)))
    assert (first.limit_key, second.limit_key) == (key, key)


@pytest.mark.parametrize("account", ["a", "b"])
def test_a_freed_slot_is_taken_without_listing_the_limits_again(db, monkeypatch, account):
    monkeypatch.setattr("django_leasejobs.execution.limit_search._TRUSTED_FOR", 3600)
    per_account.enqueue_many([{"account": "a"}] * 2)
    source = LimitedJobs(WORKER, "default", lambda name: per_account.options)
    succeed(*source.claim(room(5)))
    per_account.enqueue(account)
    source.wake(Job.objects.latest("id").limit_key)
    with CaptureQueriesContext(connection) as queries:
        claims = source.claim(room(5))
    listed = any("RECURSIVE" in query["sql"] for query in queries)
    assert (len(claims), listed) == ((1, False) if account == "a" else (2, True))

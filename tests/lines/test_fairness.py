"""The values of `fair_by`, and scopes, take turns."""

from collections import Counter

import pytest

from django_leasejobs import actions
from django_leasejobs.core import registry
from django_leasejobs.execution.claim_policy import ClaimPolicy
from django_leasejobs.execution.job_source import Capacity
from django_leasejobs.models import Job
from django_leasejobs.store import poll
from django_leasejobs.store.claim import ClaimingWorker
from django_leasejobs.store.outcomes import Retrying
from django_leasejobs.testing import assert_enqueued, assert_not_enqueued, drain
from django_leasejobs.values import payloads
from tests.store.helpers import ERROR, open_transaction, record
from tests.testapp.jobs.lines import also_fair, fair, fair_limited, limited, plain


def enqueue(handler, labels):
    handler.enqueue_many({"label": label} for label in labels)


class Worker:
    """A worker's claim policy, which has just polled."""

    def __init__(self, **knowledge):
        worker = ClaimingWorker("w", 30, **knowledge)
        self.policy = ClaimPolicy(worker, lambda name: (h := registry.find(name)) and h.options)

    def claims(self, count):
        for place in poll.find_work().places:
            self.policy.wake(*place)
        capacity = Capacity(count, prefetch=count, isolated=True, suspect=True)
        return next(filter(None, (self.policy.claim(capacity) for _ in range(5))), [])

    def labels(self, count):
        return "".join(payloads.decode(claim.kwargs)["label"] for claim in self.claims(count))


def test_values_take_turns_across_handlers_and_beside_plain_jobs(ran):
    enqueue(fair, ["a1", "a2", "a3"])
    enqueue(plain, ["-1", "-2"])
    enqueue(also_fair, ["a4", "b1", "b2"])
    fair.enqueue("c1")
    drain()
    assert ran == ["a1", "b1", "c1", "-1", "a2", "b2", "-2", "a3", "a4"]


def test_a_higher_priority_goes_first_whether_it_is_fair_or_plain(ran):
    for priority, handler in enumerate([plain, fair, plain, fair]):
        enqueue(handler.using(priority=priority - 1), [f"a{priority}", f"b{priority}"])
    drain()
    assert ran == ["a3", "b3", "a2", "b2", "a1", "b1", "a0", "b0"]


def test_urgent_jobs_do_not_make_the_turns_start_again(db):
    enqueue(fair, "aaabbbccc")
    worker, served = Worker(), ""
    for _ in range(3):
        enqueue(fair.using(priority=1), "z")
        served += worker.labels(1) + worker.labels(1)
    assert served == "zazbzc"


def test_one_value_alone_gets_every_thread_and_a_newcomer_gets_the_next(db):
    enqueue(fair, "a" * 30)
    worker = Worker()
    assert worker.labels(8) == "a" * 8
    enqueue(fair, "b")
    assert worker.labels(1) == "b"


def test_a_large_claim_is_shared_equally_and_starts_in_turns(db):
    enqueue(fair, "a" * 9 + "b" * 9)
    enqueue(plain, "-" * 9)
    assert Worker().labels(9) == "ab-" * 3


def test_every_value_is_served_before_any_is_served_again(db):
    enqueue(fair, "abcdefghijklmnopqrstuvwxyz" * 2)
    worker = Worker()
    served = "".join(worker.labels(4) for _ in range(13))
    assert served == "abcdefghijklmnopqrstuvwxyz" * 2


def test_scopes_take_turns_and_so_do_the_values_within_one(ran, tenants):
    with tenants("x"):
        enqueue(fair, ["ax", "ax", "Bx", "cx"])
        plain.enqueue("-x")
    with tenants("y"):
        enqueue(plain, ["-y"] * 4)
    drain()
    assert ran == ["-x", "-y", "Bx", "-y", "ax", "-y", "cx", "-y", "ax"]


def test_values_take_turns_under_a_limit_and_stay_within_it(db):
    enqueue(fair_limited, "a" * 9 + "b" * 9)
    worker = Worker()
    first = worker.claims(8)
    assert Counter(payloads.decode(claim.kwargs)["label"] for claim in first) == {"a": 2, "b": 1}
    assert worker.claims(8) == []
    served = ""
    for claim in first:
        record(claim)
        served += worker.labels(8)
    assert served == "aba"


def test_a_flood_from_one_scope_does_not_fill_a_limit_that_all_share(ran, tenants):
    enqueue(limited, "--")
    for name in "xy":
        with tenants(name):
            enqueue(limited, name * 3)
    drain()
    assert "".join(ran) == "xy-xy-xy"


def test_a_retry_comes_back_to_its_turn(ran):
    fair.enqueue("a1", "fail")
    drain(follow_retries=True)
    assert ran == ["a1", "a1"]


def test_a_fair_job_can_run_isolated_and_is_not_taken_for_a_limited_one(db):
    fair.enqueue("a")
    [claim] = Worker().claims(1)
    assert not claim.must_not_overlap
    record(claim, Retrying(error=ERROR, counted=False, isolated=True))
    assert [again.isolated for again in Worker().claims(1)] == [True]


def test_jobs_that_a_worker_cannot_take_hold_up_no_others(db):
    enqueue(also_fair.using(priority=9), "ab")
    enqueue(fair, "a")
    actions.pause("default")
    assert Worker().labels(5) == ""
    actions.resume("default")
    assert Worker(unknown_names={also_fair.name}).labels(5) == "a"


@pytest.mark.postgres
def test_locked_jobs_hold_up_no_others(transactional_db):
    enqueue(fair.using(priority=9), "abcdefghijklmnop")
    enqueue(fair, "z")
    with open_transaction(lambda: list(Job.objects.filter(priority=9).select_for_update())):
        assert Worker().labels(1) == "z"


@pytest.mark.parametrize("handler", [fair, fair_limited])
def test_a_value_that_a_worker_cannot_take_does_not_stall_its_scope(db, tenants, handler):
    with tenants("x"):
        enqueue(handler, "aaa")
        enqueue(also_fair, "b")
        Job.objects.filter(name=also_fair.name).update(
            limit_key=Job.objects.filter(name=handler.name)[0].limit_key
        )
    worker = Worker(unknown_names={also_fair.name})
    assert [worker.labels(1) for _ in range(4)] == ["a", "a", "a", ""]


def test_an_assertion_within_a_scope_sees_only_that_scopes_jobs(db, tenants):
    with tenants("acme"):
        job = plain.enqueue("a")
        assert assert_enqueued(plain, "a") == job
    with tenants("bolt"):
        assert_not_enqueued(plain)
        with pytest.raises(AssertionError, match="no jobs in the scope 'bolt'"):
            assert_enqueued(plain, "a")
    assert assert_enqueued(plain, "a") == job

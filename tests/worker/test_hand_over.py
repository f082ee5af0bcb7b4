"""A success and the claim of the job that waited for it share one message, and every promise."""

from itertools import pairwise

import pytest

from django_leasejobs.models import Job
from django_leasejobs.store import hand_over, limits, lines
from django_leasejobs.store.claim import ClaimingWorker, claim
from tests.store.helpers import open_transaction, sql
from tests.support.states import fresh, reaches
from tests.testapp.jobs.limited import in_line, single_file

pytestmark = pytest.mark.postgres

BOTH = pytest.mark.parametrize("handler", [single_file, in_line])
WORKER = ClaimingWorker("w", 30)


def claim_under_the_limit():
    request = limits.LimitRequest(single_file.name, 9, False, 1, None, None)
    return limits.claim_limited(WORKER, "default", [request], 9)


@BOTH
@pytest.mark.parametrize("pooled", [False, True])
def test_a_job_starts_in_the_commit_that_ends_the_last(request, workers, events, handler, pooled):
    database = request.getfixturevalue("pgbouncer").database if pooled else None
    handler.enqueue_many({"n": n} for n in range(30))
    workers.burst(database=database)
    assert [event["n"] for event in events.all("started")] == list(range(30))
    jobs = list(Job.objects.order_by("id"))
    assert {(job.state, job.attempts) for job in jobs} == {("done", 1)}
    gaps = [(b.started_at - a.finished_at).total_seconds() for a, b in pairwise(jobs)]
    assert min(gaps) == 0
    assert gaps.count(0) > 20


@BOTH
def test_a_lost_reply_costs_no_job_a_second_run(proxy, workers, events, handler):
    jobs = [handler.enqueue(n) for n in range(4)]
    lost = proxy.drop_reply_to(b"state = 'done', result")
    workers.start("--lease=2", database=proxy.database)
    assert [reaches(job, "done").failures for job in jobs] == [0] * 4
    assert lost.is_set()
    assert jobs[1].history.get().kind == "expired"
    assert [event["n"] for event in events.all("started")] == [0, 1, 2, 3]


def test_a_stale_holder_frees_no_slot(transactional_db):
    first, second = single_file.enqueue(1), single_file.enqueue(2)
    [held] = claim_under_the_limit()
    stale = held.id, held.token - 1, None
    sent = hand_over.succeed_and_claim(WORKER, [stale], [], claim_under_the_limit)
    assert (sent.stored, sent.claims) == (0, [])
    assert (fresh(first).state, fresh(second).state) == ("leased", "blocked")


def test_a_success_whose_row_is_locked_frees_no_slot(transactional_db):
    first, _ = single_file.enqueue(1), single_file.enqueue(2)
    [held] = claim_under_the_limit()
    lock = f"SELECT FROM leasejobs_job WHERE id = {first.id} FOR UPDATE"
    with open_transaction(lambda: sql(lock)):
        sent = hand_over.succeed_and_claim(WORKER, [(*held.lease, None)], [], claim_under_the_limit)
    assert (sent.stored, sent.claims) == (0, [])


def test_a_success_that_no_claim_takes_along_is_not_stored_by_a_later_one(transactional_db):
    job = single_file.enqueue(1)
    [held] = claim_under_the_limit()
    assert hand_over.succeed_and_claim(WORKER, [(*held.lease, None)], [], list).stored is None
    claim_under_the_limit()
    assert fresh(job).state == "leased"


def test_a_line_that_goes_on_in_another_queue_says_where(transactional_db):
    first, second = in_line.enqueue(1), in_line.using(queue="other").enqueue(2)
    line = fresh(first).line
    lines.advance([line])
    [held] = claim(WORKER, "default", 9)
    sent = hand_over.succeed_and_claim(
        WORKER, [(*held.lease, None)], [line], lambda: claim(WORKER, "default", 9)
    )
    assert sent == ([], 1, [("ready", "other")])
    assert (fresh(first).state, fresh(second).state) == ("done", "ready")

import pytest

from django_leasejobs.models import DeadLetter, Failure, Job
from django_leasejobs.store import claim, finish, leases, prune, tuning
from django_leasejobs.store.outcomes import Released, Retrying
from tests.store.helpers import (
    DEAD,
    ERROR,
    RETRY,
    Elsewhere,
    backdate,
    open_transaction,
    record,
    sql,
    succeed,
    take,
)
from tests.support.states import fresh
from tests.testapp.jobs.basics import noop


def take_over(taken):
    backdate(taken.id, "leased_until")
    [over] = leases.take_over(leases.expired(10), 30)
    record(over)


def test_a_claim_takes_no_more_than_its_limit_and_resumes_behind_a_position(db):
    noop.enqueue_many([{}] * 5)
    first, second = take(2)
    record(first, Released(started=False))
    assert [t.id for t in take(2, after=second.position)] == [second.id + 1, second.id + 2]
    assert [(t.id, t.attempt, t.token) for t in take(1)] == [(first.id, 1, 2)]


def test_stale_worker_cannot_record_an_outcome(db):
    job = noop.enqueue()
    [stale] = take(worker="frozen")
    take_over(stale)
    [current] = take(worker="second")
    assert not succeed(stale, '"stale"')
    assert not record(stale, DEAD)
    assert not leases.renew([stale.lease], 30)
    assert not leases.save_checkpoints([(*stale.lease, "1")])
    leases.save_progress([(*stale.lease, 1, 2)])
    assert leases.statuses([stale.lease]) == {stale.lease: "lost"}
    assert succeed(current, '"current"')
    job = fresh(job)
    assert (job.result, job.failures, job.checkpoint, job.progress_done) == (
        "current",
        0,
        None,
        None,
    )
    assert not Failure.objects.exists()
    assert not DeadLetter.objects.exists()


def test_an_expired_lease_is_good_until_someone_takes_it_over(db):
    noop.enqueue()
    [taken] = take()
    backdate(taken.id, "leased_until")
    seen_expired = leases.expired(10)
    assert leases.renew([taken.lease], 30) == {taken.lease: False}
    assert leases.take_over(seen_expired, 30) == []


def test_an_outcome_that_is_written_twice_counts_once(db):
    job = noop.enqueue()
    [taken] = take()
    assert record(taken, DEAD)
    assert not record(taken, DEAD)
    assert leases.statuses([taken.lease]) == {taken.lease: "dead"}
    assert (fresh(job).failures, job.history.count(), job.dead_letters.count()) == (1, 1, 1)


def test_ids_and_tokens_are_64_bit(db):
    noop.enqueue()
    Job.objects.update(id=2**62, token=2**40, attempts=2**33)
    [taken] = take()
    assert record(taken, Retrying(counted=True, error=ERROR, delay=100 * 365 * 86400))
    assert Failure.objects.values_list("job_id", "token").get() == (2**62, 2**40 + 1)


@pytest.mark.postgres
def test_a_locked_row_holds_up_no_other(transactional_db):
    noop.enqueue_many([{}] * 100)
    locked, free, *others = take()
    with open_transaction(lambda: Job.objects.select_for_update().get(pk=locked.id)):
        assert leases.renew([locked.lease, free.lease], 30).keys() == {free.lease}
        assert not succeed(locked)
        assert finish.succeed([(*t.lease, None) for t in (*others, locked)]) == 98
        assert leases.statuses([locked.lease]) == {locked.lease: "held"}
    assert succeed(locked)


def test_claims_at_the_same_moment_share_no_job(transactional_db):
    noop.enqueue_many([{}] * 600)
    claimers = [Elsewhere(lambda: [t.id for _ in range(15) for t in take(10)]) for _ in range(4)]
    ids = [job_id for claimer in claimers for job_id in claimer.result()]
    assert len(ids) == len(set(ids)) == 600


def test_pruning_takes_the_history_along_and_spares_open_letters(db):
    noop.enqueue_many([{}] * 2)
    retried, dead = take()
    record(retried, RETRY)
    record(dead, DEAD)
    succeed(*take())
    assert prune.prune_jobs(3600, 10) == 0
    assert prune.prune_jobs(0, 10) == 1
    assert sql("SELECT job_id FROM leasejobs_failure") == [(dead.id,)]
    assert DeadLetter.objects.open().get().job_id == dead.id


@pytest.mark.postgres
def test_a_large_claim_goes_ahead_without_its_turn_if_that_does_not_come(transactional_db):
    noop.enqueue_many([{}] * 100)
    turn = f"SELECT pg_advisory_xact_lock({tuning.TURN_LOCKS}, hashtext('default'))"
    with open_transaction(lambda: sql(turn)):
        assert len(claim.claim(claim.ClaimingWorker("w", 1), "default", 100)) == 100

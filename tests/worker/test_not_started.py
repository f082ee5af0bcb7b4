"""A job that was claimed has not started: not for blame, for cancellation, or for its key."""

import os
import signal
import time

import pytest
from django.db import transaction

from django_leasejobs import actions
from django_leasejobs.models import Job
from tests.store.helpers import backdate, open_transaction, sql
from tests.support.states import LONG_LEASE, fresh, history, reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics, faults, stressed
from tests.testapp.models import Effect

SLOW = {"LEASEJOBS": {"IMPORTS": ["tests.testapp.slow_start"]}}


def suspect():
    job = faults.innocent.enqueue()
    Job.objects.filter(pk=job.pk).update(losses=2, apart=True)
    return job


def lose(job, worker):
    """Leave the job as a dead worker of any release would have."""
    Job.objects.filter(pk=job.pk).update(state="leased", token=9, attempts=1, leased_by=worker)
    for field in ("started_at", "leased_until"):
        backdate(job.id, field)


def test_a_suspect_whose_runner_was_still_starting_is_not_charged(workers, events):
    worker = workers.start("--lease=2", settings=SLOW)
    events.open("start slowly")
    with transaction.atomic():
        job = suspect()
    events.wait_for("starting")
    worker.kill()
    assert fresh(job).state == "leased"
    events.open("finish")
    workers.start()
    assert (reaches(job, "done").attempts, history(job)) == (1, [])


def test_a_suspect_is_cleared_by_a_job_that_died_beside_it_until_that_one_is_caught(
    workers, events
):
    job, poison = suspect(), faults.poison.enqueue("worker")
    for attempt in (1, 2):
        worker = workers.start("--lease=2")
        events.wait_for("started", job=job.id, attempt=attempt)
        events.open(f"crash-{attempt}")
        assert worker.wait() == -signal.SIGKILL
        worker.kill()
    actions.cancel(poison)
    events.open("finish")
    workers.start()
    assert reaches(job, "done").failures == 0
    assert history(job) == [("expired", False)] * 2


@pytest.mark.parametrize(
    ("other_losses", "state"), [(0, "done"), (2, "dead")], ids=["bystander", "another suspect"]
)
def test_a_suspect_is_cleared_when_workers_die_without_any(workers, events, other_losses, state):
    job, other = suspect(), basics.noop.enqueue()
    Job.objects.filter(pk=other.pk).update(losses=other_losses)
    lose(job, "one")
    lose(other, "another")
    events.open("finish")
    workers.burst("--lease=1")
    assert fresh(job).state == state


def test_a_prefetched_job_that_is_cancelled_never_runs(workers, events):
    # A round in which the machine is too slow to cancel them while they are held shows nothing.
    workers.start(LONG_LEASE, "--concurrency=1")
    for _ in range(10):
        events.close("finish")
        actions.pause("default")
        basics.noop.enqueue_many([{}] * 500)
        blocker = stressed.does.enqueue("wait")
        behind = [stressed.does.enqueue("a").id for _ in range(20)]
        actions.resume("default")
        events.wait_for("started", job=blocker.id)
        jobs = Job.objects.filter(pk__in=behind)
        assert actions.cancel(jobs) == 20
        prefetched = jobs.filter(state="leased").count()
        time.sleep(0.3)  # The stated time that a request may take, well inside their start's limit.
        events.open("finish")
        wait_for(lambda jobs=jobs: not jobs.filter(finished_at=None).exists())
        assert set(jobs.values_list("state", "attempts")) == {("cancelled", 0)}
        assert not [event for event in events.all("started") if event["job"] in behind]
        if prefetched:
            return
    pytest.fail("No job was prefetched.")


def test_a_claim_that_never_starts_keeps_its_key(workers, events):
    worker = workers.start(LONG_LEASE)
    [runner] = worker.runner_pids()
    os.kill(runner, signal.SIGSTOP)
    job = stressed.reindex.enqueue()
    wait_for(lambda: fresh(job).token)
    Effect.objects.create(label="new", job_id=0)
    assert stressed.reindex.enqueue().duplicate
    os.kill(runner, signal.SIGCONT)
    assert events.wait_for("started")["rows"] == 1
    assert not stressed.reindex.enqueue().duplicate


@pytest.mark.postgres
def test_a_claimed_job_does_not_start_before_its_duplicate_commits(workers, events):
    workers.start(LONG_LEASE, settings=SLOW)
    events.open("start slowly")
    with transaction.atomic():
        Job.objects.filter(pk=stressed.reindex.enqueue().pk).update(apart=True)
    events.wait_for("starting")

    def change():
        Effect.objects.create(label="new", job_id=0)
        assert stressed.reindex.enqueue().duplicate

    with open_transaction(change):
        events.open("go on")
        wait_for(
            lambda: sql("SELECT 1 FROM pg_stat_activity WHERE query ~ 'unstarted_token = [N]'")
        )
    assert events.wait_for("started")["rows"] == 1

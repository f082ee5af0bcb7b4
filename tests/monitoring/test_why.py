"""Why a job is not running."""

import pytest

from django_leasejobs import actions
from django_leasejobs.core import registry
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.monitoring import why, why_waiting
from tests.monitoring.helpers import HOUR, ago, change, dead, leased, worker_row
from tests.support.waiting import wait_for
from tests.testapp.jobs import basics, watched


def codes(job):
    return [reason.code for reason in why(job)]


def test_every_obstacle_is_listed(db):
    job = basics.noop.using(delay=HOUR).enqueue()
    actions.pause("default")
    assert codes(job) == ["not_due", "paused", "no_worker"]
    worker_row(handlers=["another"])
    assert codes(job) == ["not_due", "paused", "unknown_handler"]
    worker_row()
    actions.resume("default")
    assert "retry is not due" in why(change(job, failures=1))[0].text
    actions.run_now(job)
    assert codes(job) == ["next"]


def test_a_worker_must_both_serve_the_queue_and_know_the_handler(db):
    worker_row(["mail"])
    worker_row(["default"], handlers=[])
    worker_row(dead_for=1)
    assert codes(basics.noop.enqueue()) == ["unknown_handler"]


def test_jobs_ahead_follow_the_claims_order_and_are_capped(db, monkeypatch):
    worker_row()
    basics.noop.enqueue()
    job = basics.noop.enqueue()
    basics.noop.enqueue()
    basics.noop.using(queue="mail", priority=9).enqueue()
    assert str(why(job)[0]) == "1 job is ahead of it."
    basics.noop.using(priority=1).enqueue_many([{}, {}])
    assert str(why(job.pk)[0]) == "3 jobs are ahead of it."
    monkeypatch.setattr(why_waiting, "MAX_AHEAD", 2)
    assert str(why(job)[0]) == "More than 2 jobs are ahead of it."


def test_a_job_that_runs_apart_says_so(db):
    worker_row()
    basics.noop.enqueue()
    job = change(basics.noop.enqueue(), apart=True, losses=2)
    assert codes(job) == ["apart"]
    assert "died under it" in why(job)[0].text


def test_a_job_that_does_not_wait_has_one_reason(db):
    job = basics.noop.enqueue()
    assert codes(leased(job)) == ["running"]
    assert codes(leased(job, -5)) == ["lease_expired", "no_worker"]
    assert codes(change(job, state="done", leased_until=None, finished_at=ago(0))) == ["done"]
    assert "only if it is replayed" in why(dead(job))[0].text
    actions.discard(DeadLetter.objects.all())
    assert "discarded" in why(job)[0].text
    with pytest.raises(Job.DoesNotExist):
        why(job.pk + 1)


def test_a_limits_holders_are_named_though_the_handlers_code_cannot_be_loaded(db, monkeypatch):
    def fail(name):
        raise ImportError(name)

    holder, blocked = (watched.one_at_a_time.enqueue(7) for _ in range(2))
    leased(holder)
    monkeypatch.setattr(registry, "_handlers", {})
    monkeypatch.setattr(registry, "find_in_sources", fail)
    assert [reason.job_ids for reason in why(blocked) if reason.code == "limit"] == [(holder.pk,)]


def test_a_limit_is_named_with_its_holders_and_a_rate_with_its_next_room(workers, events):
    holder, second, third = (watched.one_at_a_time.enqueue(7) for _ in range(3))
    ran, rated = watched.hourly.enqueue(), watched.hourly.enqueue()
    workers.start()
    events.wait_for("started", id=holder.pk)
    [limit] = why(second)
    assert (limit.code, limit.job_ids) == ("limit", (holder.pk,))
    assert f"one_at_a_time 7” lets 1 run at once, and is held by #{holder.pk}." in limit.text
    assert codes(third) == ["limit", "ahead"]
    wait_for(lambda: codes(ran) == ["done"])
    [rate] = why(rated)
    assert rate.code == "rate"
    assert "lets 1 start in 60 min, and has room in " in rate.text

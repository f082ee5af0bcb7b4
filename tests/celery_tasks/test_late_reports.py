"""Each death calls its errbacks once, whoever records it and however soon it is replayed."""

import pytest
from celery import chord
from celery.exceptions import ChordError
from django.db import OperationalError
from django.db.models import F

from django_leasejobs import actions
from django_leasejobs.celery import failures
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.store.celery_jobs import enqueue_reports
from django_leasejobs.testing import drain
from tests.testapp.celery_app import add, app, broken, calls, errback, fragile, total


@pytest.fixture
def die_unreported(monkeypatch):
    """Run `fragile` alone, while the transaction that reports its failure cannot commit."""

    def fail(*args):
        raise OperationalError("connection failed")

    def die():
        broken.add(1)
        with monkeypatch.context() as patch:
            patch.setattr(failures, "report", fail)
            with pytest.raises(ValueError, match="1 is broken"):
                drain()

    return die


def replay():
    assert actions.replay(DeadLetter.objects.open()) == 1


def errbacks():
    return [call[1] for call in calls if call[0] == "errback"]


@pytest.mark.parametrize("chore_came_first", [False, True])
def test_a_replay_before_the_report_keeps_the_errback(die_unreported, chore_came_first):
    member = fragile.s(1).on_error(errback.s()).set(task_id="member")
    result = chord([member | add.s(1), add.s(1, 1)], total.s()).delay()
    die_unreported()
    if chore_came_first:
        assert enqueue_reports(10) == 1
    broken.clear()
    replay()
    drain()
    assert errbacks() == ["member"]
    assert (app.AsyncResult("member").get(), result.get()) == (1, 4)


def test_a_cancel_that_follows_the_replay_is_reported_too(die_unreported):
    member = fragile.s(1).on_error(errback.s()).set(task_id="member")
    result = chord([member, add.s(1, 1)], total.s()).delay()
    die_unreported()
    replay()
    actions.cancel(Job.objects.filter(task_id="member"))
    drain()
    assert errbacks() == ["member"]
    with pytest.raises(ChordError, match="TaskRevokedError"):
        app.AsyncResult(result.id).get()


def test_a_report_is_of_one_death_and_not_of_the_latest(die_unreported):
    result = fragile.apply_async([1], link_error=errback.s())
    die_unreported()
    replay()
    reports = Job.objects.filter(task_id=None)
    reports.update(priority=-1)
    with pytest.raises(ValueError, match="1 is broken"):
        drain()
    broken.clear()
    replay()
    drain()
    assert (errbacks(), result.get()) == ([result.id] * 2, 1)


def test_a_reported_failure_is_not_reported_again_by_whoever_takes_over(die_unreported):
    broken.add(1)
    result = fragile.apply_async([1], link_error=errback.s())
    drain(follow_retries=True)
    # As if the worker had died after the report, and another had recorded the death.
    Job.objects.filter(state="dead").update(token=F("token") + 1)
    DeadLetter.objects.update(token=F("token") + 1)
    drain()
    assert errbacks() == [result.id]
    replay()
    die_unreported()
    drain()
    assert errbacks() == [result.id] * 2

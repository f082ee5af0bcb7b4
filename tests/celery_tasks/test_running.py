"""How a task's attempt ends, and what its hooks, its signals and its AsyncResult then see."""

from datetime import timedelta

import pytest
from celery import group, signals
from celery.exceptions import Reject, TaskRevokedError, TimeoutError
from celery.result import GroupResult

from django_leasejobs import actions
from django_leasejobs.models import CeleryState, DeadLetter, Failure, Job
from django_leasejobs.store import prune
from django_leasejobs.testing import drain
from tests.testapp import celery_app as shop
from tests.testapp.celery_app import add, app, broken, calls, echo, fragile

NAMES = ("received", "prerun", "success", "retry", "failure", "postrun", "revoked")


@pytest.fixture
def sent():
    """The names of the task signals, as they are sent."""
    names = []

    def receive(signal, **details):
        names.append(signal.name.removeprefix("task_"))

    for name in NAMES:
        getattr(signals, f"task_{name}").connect(receive)
    yield names
    for name in NAMES:
        getattr(signals, f"task_{name}").disconnect(receive)


def test_a_plain_success_writes_only_its_job():
    result = add.delay(1, 2)
    drain()
    assert (result.get(), result.date_done) == (
        3,
        pytest.approx(Job.objects.get().finished_at, abs=timedelta(seconds=1)),
    )
    assert not CeleryState.objects.exists()


def test_a_task_that_raises_is_a_dead_letter_until_it_is_replayed():
    broken.add(1)
    task_id = fragile.delay(1).id
    assert drain(follow_retries=True) == 1
    assert DeadLetter.objects.get().frame == "tests.testapp.celery_app.fragile"
    assert "in fragile" in app.AsyncResult(task_id).traceback
    with pytest.raises(ValueError, match="1 is broken"):
        app.AsyncResult(task_id).get()
    broken.clear()
    actions.replay(DeadLetter.objects.all())
    assert app.AsyncResult(task_id).state == "PENDING"
    drain()
    assert app.AsyncResult(task_id).get() == 1


def test_retries_are_attempts_of_one_job():
    result = shop.retrying.delay(10, 2)
    with pytest.raises(OSError, match="busy"):
        drain()
    job, failure = Job.objects.get(), Failure.objects.get()
    assert (job.run_at - failure.failed_at).total_seconds() == pytest.approx(70, abs=5)
    assert (result.state, type(result.info), failure.error) == ("RETRY", OSError, "OSError: busy")
    drain(advance=200, follow_retries=True)
    assert calls == [(0, 10), (1, 11), (2, 12)]
    assert (result.get(), Job.objects.get().attempts) == (12, 3)


def test_a_replay_gives_a_task_its_retries_back():
    shop.retrying.delay(0, 9)
    drain(follow_retries=True)
    actions.replay(DeadLetter.objects.all())
    drain(follow_retries=True)
    assert [retries for retries, _ in calls] == [0, 1, 2] * 2


def test_autoretry_backs_off_and_then_dies():
    result = shop.backing_off.delay()
    drain(advance=100, follow_retries=True)
    first, second, third = (each.failed_at for each in Failure.objects.order_by("pk"))
    gaps = [(second - first).total_seconds(), (third - second).total_seconds()]
    assert gaps == pytest.approx([10, 20], abs=4)
    assert (result.state, DeadLetter.objects.get().exception) == ("FAILURE", "builtins.KeyError")


@pytest.mark.parametrize(("state", "seen"), [(None, "PENDING"), ("SKIPPED", "SKIPPED")])
def test_ignore_ends_the_job_and_keeps_the_state(state, seen):
    result = shop.ignoring.apply_async([state], link=echo.s())
    assert drain() == 1
    assert (Job.objects.get().state, result.state) == ("done", seen)


def test_reject_is_a_dead_letter_unless_it_requeues():
    dropped, requeued = shop.rejecting.delay(False), shop.rejecting.delay(True)
    drain(advance=5, follow_retries=True)
    assert (type(dropped.result), requeued.get()) == (Reject, "again")
    assert DeadLetter.objects.get().job.task_id == dropped.id


def test_a_custom_state_gives_way_to_the_result():
    result = shop.progressing.delay()
    drain()
    assert result.get() == ["PROGRESS", {"done": 1}]


def test_an_ignored_or_forgotten_result_is_not_kept():
    ignored, forgotten = shop.quiet.delay(1), echo.delay(2)
    drain()
    forgotten.forget()
    assert [app.AsyncResult(each.id).state for each in (ignored, forgotten)] == ["PENDING"] * 2
    assert [job.result for job in Job.objects.all()] == [None, None]


def test_hooks_and_signals_come_in_celerys_order(sent):
    shop.hooked.delay(1, actor="ann")
    drain()
    assert calls == [
        "before_start",
        ("call", "ann"),
        ("on_success", "SUCCESS"),
        ("after_return", "SUCCESS"),
    ]
    shop.hooked.delay(0)
    drain(follow_retries=True)
    assert calls[-2:] == [("on_failure", "ZeroDivisionError"), ("after_return", "FAILURE")]
    shop.retrying.delay(0, 1)
    drain(follow_retries=True)
    ends = ("success", "failure", "retry", "success")
    assert sent == [name for end in ends for name in ("received", "prerun", end, "postrun")]


def test_an_expired_task_is_revoked(sent):
    result = echo.apply_async([1], countdown=60, expires=30)
    drain(advance=90)
    with pytest.raises(TaskRevokedError, match="expired"):
        result.get()
    assert (calls, sent) == ([], ["revoked"])


def test_a_soft_time_limit_is_raised_in_the_task():
    result = shop.spinning.delay()
    drain()
    assert result.get() == "cleaned up"


def test_a_saved_group_is_restored():
    result = group(add.s(n, n) for n in range(3)).delay()
    result.save()
    drain()
    assert GroupResult.restore(result.id, app=app).get() == [0, 2, 4]
    result.delete()
    assert GroupResult.restore(result.id, app=app) is None


def test_waiting_inside_the_transaction_says_why_nothing_comes():
    result = add.delay(1, 2)
    with pytest.raises(TimeoutError, match="A transaction is open"):
        result.get(timeout=0.01)
    with pytest.raises(RuntimeError, match="might wait for ever"):
        result.get()


def test_stored_states_are_pruned():
    app.backend.store_result("no job", 1, "SUCCESS")
    prune.prune_records(60, 10)
    assert app.AsyncResult("no job").state == "SUCCESS"
    CeleryState.objects.update(stored_at=CeleryState.objects.get().stored_at - timedelta(hours=1))
    prune.prune_records(60, 10)
    assert not CeleryState.objects.exists()

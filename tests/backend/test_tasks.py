import sys
from datetime import UTC, date, datetime, timedelta

import pytest
from asgiref.sync import async_to_sync
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from django.utils import timezone

from django_leasejobs import actions
from django_leasejobs.backend import LeaseJobsBackend, api
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.testing import assert_enqueued, drain, run_twice
from tests.testapp.jobs import basics
from tests.testapp.models import Effect

from .project import BACKEND, tasks

pytestmark = pytest.mark.django_db


def finished(result):
    drain(follow_retries=True)
    result.refresh()
    return result


@pytest.fixture
def heard():
    """Each of Django's signals as (name, status, the exception being handled)."""
    heard, names = [], ("task_enqueued", "task_started", "task_finished")
    by_signal = {getattr(api.signals, name): name for name in names}

    def receiver(sender, signal, task_result, **kwargs):
        assert sender is LeaseJobsBackend
        heard.append((by_signal[signal], task_result.status, sys.exc_info()[0]))

    for signal in by_signal:
        signal.connect(receiver)
    yield heard
    for signal in by_signal:
        signal.disconnect(receiver)


def test_task_runs_as_a_job_and_its_result_follows(heard, django_assert_num_queries):
    with django_assert_num_queries(1):
        result = tasks.add.enqueue(2, b=3)
    assert (result.status, result.attempts, result.started_at) == ("READY", 0, None)
    assert assert_enqueued(tasks.add, 2, 3).pk == int(result.id)
    finished(result)
    assert (result.status, result.return_value, result.errors) == ("SUCCESSFUL", 5, [])
    assert (result.args, result.kwargs, result.worker_ids) == ([2], {"b": 3}, ["test"])
    assert result.enqueued_at <= result.started_at == result.last_attempted_at <= result.finished_at
    assert heard == [
        ("task_enqueued", "READY", None),
        ("task_started", "RUNNING", None),
        ("task_finished", "SUCCESSFUL", None),
    ]


def test_enqueue_rolls_back_with_the_caller():
    with transaction.atomic():
        result = tasks.add.enqueue(1)
        transaction.set_rollback(True)
    with pytest.raises(api.TaskResultDoesNotExist):
        result.refresh()


def test_queue_priority_and_deferral_reach_the_job_and_come_back():
    later = timezone.now() + timedelta(hours=1)
    deferred = tasks.note.using(run_after=later, priority=-3)
    result = deferred.enqueue("deferred")
    tasks.note.using(priority=1).enqueue("second")
    tasks.note.enqueue("first")
    drain()
    assert [effect.label for effect in Effect.objects.order_by("pk")] == ["first", "second"]
    assert Job.objects.values_list("queue", "run_at").get(pk=result.id) == ("mail", later)
    assert tasks.note.get_result(result.id).task == deferred
    assert drain(now=later) == 1


def test_async_task_and_async_calls():
    result = async_to_sync(tasks.anote.aenqueue)("async")
    drain()
    assert async_to_sync(tasks.anote.aget_result)(result.id).return_value == ["async", 1]
    assert Effect.objects.get().label == "async"


def test_task_that_raises_is_not_retried_and_can_be_replayed(heard, caplog):
    result = finished(tasks.fail.enqueue())
    assert (result.status, result.attempts) == ("FAILED", 1)
    assert result.errors[0].exception_class is ValueError
    assert "it broke" in result.errors[0].traceback
    assert heard[2:] == [("task_finished", "FAILED", ValueError)]
    actions.replay(DeadLetter.objects.get())
    result.refresh()
    assert (result.status, result.finished_at) == ("READY", None)
    assert (finished(result).attempts, len(result.errors)) == (2, 2)


def test_backends_options_retry_and_only_the_end_is_announced(heard):
    result = tasks.flaky.enqueue(2)
    with pytest.raises(ConnectionError):
        drain()
    result.refresh()
    assert (result.status, result.task.run_after) == ("READY", None)
    assert Job.objects.get().run_at > timezone.now() + timedelta(seconds=50)
    drain(now=3600, follow_retries=True)
    result.refresh()
    assert result.return_value == [result.id, "RUNNING", 2, [2]]
    assert result.started_at < result.last_attempted_at
    assert [name for name, *_ in heard[1:]] == [*["task_started"] * 3, "task_finished"]


def test_task_sent_to_another_backend_takes_its_options():
    result = finished(tasks.fail.using(backend="patient").enqueue())
    assert result.attempts == 3
    assert tasks.fail.get_result(result.id).backend == "patient"
    assert finished(tasks.flaky.using(backend="default").enqueue(1)).status == "FAILED"


def test_options_on_the_task_win_where_django_passes_them_on():
    result = finished(tasks.fail_twice.using(priority=1).enqueue())
    assert result.attempts == (2 if tasks.TAKES_OPTIONS else 1)
    if tasks.TAKES_OPTIONS:
        with pytest.raises(api.InvalidTask, match="max_attempts must be"):
            tasks.task(max_attempts=0)(tasks.plain)


def test_give_up_and_snooze_work_in_a_task(heard):
    assert finished(tasks.give_up.enqueue()).attempts == 1
    snoozed = finished(tasks.snooze_once.enqueue())
    assert (snoozed.attempts, snoozed.errors) == (2, [])
    ends = [status for name, status, _ in heard if name == "task_finished"]
    assert ends == ["FAILED", "SUCCESSFUL"]


def test_cancelled_task_has_failed():
    result = tasks.add.enqueue(1)
    actions.cancel(Job.objects.all())
    assert finished(result).status == "FAILED"
    assert result.errors[-1].exception_class.__name__ == "CancelledError"


def test_values_are_plain_json_as_on_djangos_own_backends():
    given = {1: (b"bytes", {"$type": "date"})}
    assert finished(tasks.echo.enqueue(given)).return_value == {"1": ["bytes", {"$type": "date"}]}
    assert finished(tasks.unstorable.enqueue()).errors[0].exception_class is TypeError
    with pytest.raises(TypeError, match=r"tasks\.echo: .*plain JSON.*date"):
        tasks.echo.enqueue(date(2027, 1, 1))
    with pytest.raises(TypeError, match="takes no argument 'c'"):
        tasks.add.enqueue(1, c=2)


def test_decorated_and_renamed_tasks_run():
    assert finished(tasks.decorated.enqueue(1)).return_value == ["client", 1]
    assert finished(tasks.renamed.enqueue(2)).return_value == 2


def test_task_that_no_worker_could_find_is_refused():
    with pytest.raises(api.InvalidTask, match="could not find this task"):
        tasks.task(tasks.not_a_task).enqueue()
    assert not Job.objects.exists()


@pytest.mark.parametrize("result_id", ["", "abc", "-1", "9" * 30, "²", "1\0", None, "987654321"])
def test_unknown_id_does_not_exist(result_id):
    with pytest.raises(api.TaskResultDoesNotExist):
        tasks.add.get_result(result_id)


def test_a_job_is_not_a_task_result():
    with pytest.raises(api.TaskResultDoesNotExist):
        tasks.add.get_result(str(basics.noop.enqueue().pk))


def test_run_twice_takes_a_task():
    run_twice(tasks.note, "again")
    assert Effect.objects.count() == 2


def test_times_are_naive_where_use_tz_is_off(settings):
    settings.USE_TZ, settings.TIME_ZONE = False, "Asia/Tokyo"
    result = tasks.add.using(run_after=datetime(2100, 1, 1, 9)).enqueue(1)
    assert abs(result.enqueued_at - timezone.now()) < timedelta(minutes=10)
    assert Job.objects.get().run_at == datetime(2100, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"MAX_ATEMPTS": 3}, "Did you mean 'MAX_ATTEMPTS'"),
        ({"timeout": "1h"}, "timeout must be a number of seconds"),
        ([], "must be a dict"),
    ],
)
def test_bad_options_name_the_setting(options, message):
    with pytest.raises(ImproperlyConfigured, match=rf"TASKS\['mine'\].*{message}"):
        LeaseJobsBackend("mine", {"BACKEND": BACKEND, "OPTIONS": options})


def test_a_huge_argument_is_refused_before_it_is_written_out():
    shared = [1]
    for _ in range(80):
        shared = [shared, shared]
    for value in (shared, [10**3999] * 10**6, range(10**12)):
        with pytest.raises(InvalidArguments, match="passes the limit"):
            tasks.echo.enqueue(value)


def test_a_task_with_a_huge_result_is_done_without_it():
    result = finished(tasks.repeat.enqueue(10**3999, 10**6))
    assert (result.status, result.return_value) == ("SUCCESSFUL", None)

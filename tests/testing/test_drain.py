from datetime import datetime, timedelta

import pytest
from django.db import DatabaseError, IntegrityError, connection, transaction
from django.test import TestCase
from django.utils import timezone

from django_leasejobs import GiveUp, actions, job, signals
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.testing import DrainError, drain
from tests.support.states import fresh
from tests.testapp.jobs import basics, drained
from tests.testapp.models import Effect


def labels():
    return list(Effect.objects.order_by("pk").values_list("label", flat=True))


# Inside a test's transaction, a handler must see what it would see in real autocommit.
both = pytest.mark.parametrize(
    "mode",
    [
        pytest.param("in a transaction", marks=pytest.mark.django_db),
        pytest.param("autocommit", marks=pytest.mark.django_db(transaction=True)),
    ],
)


@both
def test_runs_due_jobs_and_those_that_they_enqueue(mode):
    echoed, asynchronous = basics.echo.enqueue({"a": 1}), drained.awrite.enqueue("async")
    drained.chain.enqueue(2)
    future = drained.write.using(delay=60).enqueue("future")
    assert drain() == 5
    assert sorted(labels()) == ["async", "link 0", "link 1", "link 2"]
    assert (fresh(echoed).state, fresh(echoed).result) == ("done", {"a": 1})
    assert fresh(asynchronous).result == 1
    assert fresh(future).state == "scheduled"
    assert drain() == 0


@both
def test_commit_hooks_run_when_they_would_in_a_worker(mode):
    drained.hooks.enqueue()
    drain()
    assert labels() == ["at once", "in the block", "after the block", "last", "enqueued by a hook"]


@both
def test_exception_reaches_the_test_with_the_failure_recorded(mode):
    failing, behind = basics.divide.enqueue(1), drained.write.enqueue("behind")
    with pytest.raises(ZeroDivisionError):
        drain()
    assert DeadLetter.objects.get().job_id == failing.pk
    assert fresh(behind).state == "ready"
    assert drain() == 1


@both
def test_database_error_keeps_earlier_writes_and_a_usable_transaction(mode):
    colliding = drained.collide.enqueue()
    with pytest.raises(IntegrityError):
        drain()
    drained.bad_sql.enqueue()
    with pytest.raises(DatabaseError, match="no_such_table"):
        drain()
    assert labels() == ["before"]
    assert (fresh(colliding).state, fresh(colliding).failures) == ("scheduled", 1)


@both
def test_handler_may_catch_a_database_error_and_go_on(mode):
    drained.collide.enqueue(catch=True)
    drain()
    assert labels() == ["before", "after"]


@both
def test_atomic_handler_commits_all_or_nothing(mode):
    drained.all_or_nothing.enqueue(fail=True)
    with pytest.raises(KeyError):
        drain()
    assert labels() == []
    whole = drained.all_or_nothing.enqueue(fail=False)
    drain()
    assert (labels(), fresh(whole).state) == (["atomic", "committed"], "done")


@both
def test_retry_resumes_from_the_last_committed_checkpoint(mode):
    resumed = drained.resumable.enqueue(steps=3, fail_at=1)
    assert drain(follow_retries=True) == 2
    assert labels() == ["step 0", "step 1", "step 2"]
    assert (fresh(resumed).progress_done, fresh(resumed).state) == (3, "done")


@both
def test_transaction_left_open_is_rolled_back_and_reported(mode):
    drained.leave_open.enqueue()
    with pytest.raises(DrainError, match="left a transaction open"):
        drain()
    assert labels() == []


def test_follow_retries_skips_the_backoff_and_ends_in_a_dead_letter(db):
    seen = []

    def receiver(job, **kwargs):
        seen.append(Job.objects.get(pk=job.id).state)

    signals.job_dead_lettered.connect(receiver)
    recovering, doomed = basics.flaky.enqueue(2), drained.collide.enqueue()
    try:
        assert drain(follow_retries=True) == 5
    finally:
        signals.job_dead_lettered.disconnect(receiver)
    assert fresh(recovering).result == "at last"
    assert DeadLetter.objects.get().job_id == doomed.pk
    assert seen == ["dead"]


def test_give_up_reaches_the_test(db):
    basics.give_up.enqueue()
    with pytest.raises(GiveUp):
        drain()
    assert DeadLetter.objects.count() == 1


def test_ctrl_c_is_never_followed_as_a_retry(db):
    interrupted = drained.interrupt.enqueue()
    with pytest.raises(KeyboardInterrupt):
        drain(follow_retries=True)
    assert fresh(interrupted).attempts == 1


@pytest.mark.parametrize(
    "later", [lambda: 90, lambda: timedelta(seconds=90), lambda: timezone.now() + timedelta(0, 90)]
)
def test_later_time_runs_only_what_is_due_by_then(db, later):
    drained.write.using(delay=60).enqueue("soon")
    drained.write.using(delay=3600).enqueue("late")
    drain(now=later())
    assert labels() == ["soon"]


def test_priority_paused_queues_and_chosen_queues_are_respected(db):
    drained.write.enqueue("low")
    drained.write.using(priority=5).enqueue("high")
    drained.write.using(queue="paused").enqueue("paused")
    drained.write.using(queue="other").enqueue("other")
    actions.pause("paused")
    drain(queues="default, paused")
    assert labels() == ["high", "low"]


def test_limits_hold_and_a_rate_opens_with_time(db):
    for n in range(5):
        drained.rated.enqueue(n)
        drained.one_at_a_time.enqueue(n % 2)
    assert drain() == 7
    assert drain(now=timedelta(hours=1)) == 2
    assert Job.objects.get(state="blocked").args == [4]


def test_job_that_must_run_apart_is_run(db):
    drained.write.enqueue("apart")
    drained.one_at_a_time.enqueue(1)
    Job.objects.update(apart=True)
    assert drain() == 2


def test_snooze_of_zero_lets_the_others_go_first(db):
    waiter = drained.wait_for.enqueue("awaited")
    drained.write.enqueue("awaited")
    assert drain() == 3
    assert fresh(waiter).state == "done"


@pytest.mark.parametrize(("handler", "argument"), [(drained.wait_for, "x"), (drained.chain, -1)])
def test_endless_work_is_stopped_and_named(db, handler, argument):
    handler.enqueue(argument)
    with pytest.raises(DrainError, match=rf"{handler.name} ran 21 times.*limit=20"):
        drain(limit=20)
    assert not Job.objects.filter(state="leased").exists()


def test_jobs_that_already_wait_do_not_count_against_the_limit(db):
    basics.noop.enqueue_many({"n": n} for n in range(5))
    assert drain(limit=0) == 5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "tests.testapp.jobs.basics.ecko"}, "Did you mean .*echo"),
        ({"name": "gone", "state": "blocked", "limit_key": "gone"}, "job gone #"),
        ({"kwargs": {"valeu": 1}}, "takes no argument 'valeu'"),
        ({"args": {"not": "a list"}}, "cannot be read"),
    ],
)
def test_job_that_no_handler_takes_is_an_error(db, changes, message):
    basics.echo.enqueue(1)
    Job.objects.update(**changes)
    with pytest.raises(DrainError, match=message):
        drain(follow_retries=True)
    assert Job.objects.get().attempts == 0


def test_handler_cannot_drain(db):
    job(name="drains")(lambda: drain()).enqueue()  # noqa: PLW0108
    with pytest.raises(DrainError, match="Enqueue them"):
        drain()


@pytest.mark.parametrize(
    "given", [{"now": datetime(2030, 1, 1)}, {"now": "tomorrow"}, {"limit": -1}, {"queues": [""]}]
)
def test_bad_options_are_refused(db, given):
    with pytest.raises(InvalidOption):
        drain(**given)


@pytest.mark.postgres
def test_handlers_idle_timeout_does_not_stay_on_the_tests_transaction(db):
    drained.guarded.enqueue("key")
    drain()
    with connection.cursor() as cursor:
        cursor.execute("SHOW idle_in_transaction_session_timeout")
        assert cursor.fetchone() == ("0",)


@pytest.mark.django_db(databases=["default", "other"])
def test_jobs_may_be_in_a_separate_database(settings):
    settings.LEASEJOBS = {"DATABASE": "other"}
    drained.resumable.enqueue(steps=3, fail_at=1)
    drained.collide.enqueue(catch=True)
    drain(follow_retries=True)
    assert sorted(labels()) == ["after", "before", "step 0", "step 1", "step 2"]
    assert Job.objects.using("other").filter(state="done").count() == 2


class InTestCase(TestCase):
    databases = {"default", "other"}

    def test_the_tests_own_transaction_is_untouched(self):
        with self.captureOnCommitCallbacks() as callbacks, transaction.atomic():
            transaction.on_commit(self.fail)
            drained.tidy.enqueue()
            drained.hooks.enqueue()
            assert drain() == 3
            assert "tidied" in labels()
            with transaction.atomic():
                drained.write.enqueue("undone")
                drain()
                transaction.set_rollback(True)
        assert self.fail in callbacks
        assert "undone" not in labels()
        assert connection.in_atomic_block

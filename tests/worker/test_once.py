"""`once`, and the key that a job gives to outside services."""

import uuid

import pytest
from django.db import connection

from django_leasejobs import actions
from django_leasejobs.models import DeadLetter
from tests.support.states import fresh, history, reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import effects
from tests.testapp.models import Effect


def written():
    return list(Effect.objects.order_by("id").values_list("label", flat=True))


def someone_waits_for_a_lock():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
            " AND wait_event = 'transactionid'"
        )
        return cursor.fetchone()


@pytest.mark.postgres
@pytest.mark.parametrize("first_fails", [False, True])
def test_a_twin_waits_and_has_its_turn_only_if_the_first_fails(workers, events, first_fails):
    first = effects.twin.enqueue("first", fail=first_fails)
    workers.start()
    events.wait_for("inside")
    second = effects.twin.enqueue("second")
    wait_for(someone_waits_for_a_lock)
    events.open("finish")
    reaches(first, "dead" if first_fails else "done")
    assert reaches(second, "done").result is first_fails
    assert written() == ["second" if first_fails else "first"]


@pytest.mark.postgres
def test_a_twin_that_waits_long_snoozes_at_no_cost(workers, events):
    effects.twin.enqueue("first")
    workers.start()
    events.wait_for("inside")
    second = effects.twin.enqueue("second")
    reaches(second, "scheduled")
    events.open("finish")
    actions.run_now(second)
    assert (reaches(second, "done").result, history(second), written()) == (False, [], ["first"])


def test_a_key_is_rolled_back_by_an_exception_and_lasts_for_its_keep(workers, events):
    events.open("finish")
    workers.start("--concurrency=1")
    reaches(effects.twin.enqueue("failed", fail=True), "dead")
    assert reaches(effects.twin.enqueue("briefly", keep=0.1), "done").result is True
    later = effects.twin.using(delay=0.2).enqueue("for an hour", keep=3600)
    assert reaches(later, "done").result is True
    assert reaches(effects.twin.enqueue("too soon"), "done").result is False
    assert written() == ["briefly", "for an hour"]


def test_an_idempotency_key_belongs_to_one_job_through_retries_and_replays(workers, events):
    job, other = effects.charge.enqueue(10), effects.charge.enqueue(10)
    workers.start()

    def keys_after_death(job, count):
        events.wait_for("charged", job=job.id, count=count)
        reaches(job, "dead")
        return [event["key"] for event in events.all("charged", job=job.id)]

    key = keys_after_death(job, 2)[0]
    assert str(uuid.UUID(key)) == key != keys_after_death(other, 2)[0]
    actions.replay(DeadLetter.objects.open().get(job=job))
    assert keys_after_death(job, 4) == [key] * 4
    actions.replay(DeadLetter.objects.open().get(job=job), args=[20])
    assert key not in keys_after_death(job, 6)[4:]
    assert fresh(job).attempts == 6

"""drain() does the workers' chores too: it fires schedules and settles batches."""

from datetime import timedelta

import pytest
from django.db.models import QuerySet

from django_leasejobs import batch, schedule
from django_leasejobs.models import Job, Schedule
from django_leasejobs.schedules import declarations, sync
from django_leasejobs.testing import assert_not_enqueued, drain
from tests.backend.project import TASKS, tasks
from tests.testapp.jobs import basics, drained
from tests.testapp.models import Effect

pytestmark = pytest.mark.django_db
# So long that no occurrence falls inside a test, and exactly one in each such span.
YEARS = timedelta(days=3000)


@pytest.fixture(autouse=True)
def _own_schedules(monkeypatch):
    monkeypatch.setattr(declarations, "_declared", {})


def test_later_time_fires_schedules_once():
    schedule("all", drained.write, every=YEARS, args=["fired"], catch_up="all")
    assert drain() == 0
    assert drain(now=3 * YEARS, schedules=False) == 0
    assert drain(now=3 * YEARS) == 3
    assert drain(now=3 * YEARS) == 0
    assert Effect.objects.count() == 3


def overdue(catch_up):
    """A declared schedule as a test database has it that was migrated before an occurrence."""
    schedule("old", drained.write, every=YEARS, args=["fired"], catch_up=catch_up)
    sync("")
    passed = Schedule.objects.get(name="old").next_run_at - YEARS
    QuerySet(Schedule).filter(name="old").update(next_run_at=passed)
    return passed


@pytest.mark.parametrize("catch_up", ["latest", "all"])
def test_what_fell_due_before_the_test_does_not_fire(catch_up):
    overdue(catch_up)
    assert drain() == 0
    assert drain(now=60) == 0
    assert drain(now=YEARS) == 1


def test_a_schedules_next_time_fires_it_even_if_that_has_just_passed():
    passed = overdue("latest")
    assert drain(now=passed) == 1
    assert Schedule.objects.get(name="old").last_occurrence == passed


def test_schedule_takes_a_task(settings):
    settings.TASKS = TASKS
    schedule("task", tasks.add.using(queue_name="mail"), every=YEARS, args=[1, 2])
    drain(now=YEARS)
    job = Job.objects.get()
    assert (job.queue, tasks.add.get_result(str(job.pk)).return_value) == ("mail", 3)


def test_batch_callback_runs_after_its_members():
    with batch(on_success=drained.write.bind("callback")) as members:
        members.add_many(drained.write, [{"label": "member"}] * 2)
    assert drain() == 3
    assert Effect.objects.order_by("pk").last().label == "callback"


def test_batch_with_a_dead_member_only_finishes():
    with batch(on_success=basics.noop.bind(), on_finish=drained.write.bind("end")) as members:
        members.add(basics.divide.bind(1))
    drain(follow_retries=True)
    assert Effect.objects.get().label == "end"
    assert_not_enqueued(basics.noop)

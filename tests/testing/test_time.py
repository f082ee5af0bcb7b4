"""`drain(advance=)` and `follow_clock()`, with the real time-machine and freezegun."""

import unittest
from datetime import UTC, datetime, timedelta

import freezegun
import pytest
import time_machine
from asgiref.sync import async_to_sync, sync_to_async
from django.test import TestCase, TransactionTestCase
from django.utils import timezone

from django_leasejobs import monitoring
from django_leasejobs.db import clock, database
from django_leasejobs.db.postgres import Postgres
from django_leasejobs.db.sqlite import SQLite
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Job, Schedule
from django_leasejobs.testing import DrainError, drain, follow_clock
from tests.support.states import fresh
from tests.testapp.jobs import basics, recurring, timed

pytestmark = pytest.mark.django_db

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
PAST, FUTURE = datetime(2001, 3, 5, 8, 30, tzinfo=UTC), datetime(2061, 3, 5, 8, 30, tzinfo=UTC)


def results():
    return [job.result for job in Job.objects.filter(state="done").order_by("pk")]


def ran_after(unit):
    """When each job ran, in whole units since the first was enqueued."""
    first = Job.objects.earliest("pk").enqueued_at
    return [round((result - first) / unit) for result in results()]


def days_ahead():
    return round((clock() - timezone.now()) / DAY)


@pytest.mark.parametrize("calls", [[7], [1, 1, 4, 1], [3.5, 3.5]])
def test_delays_add_up_within_a_call_and_across_calls(calls):
    timed.drip.enqueue(2, 5, 1)
    assert sum(drain(advance=days * DAY) for days in calls) == 3
    assert ran_after(DAY) == [0, 2, 7]


def test_nothing_runs_before_its_time():
    timed.drip.enqueue(2, 5)
    assert drain(advance=7 * DAY - HOUR) == 2
    assert drain() == 0
    assert drain(now=HOUR) == 1


def test_the_time_stays_moved_for_the_tests_own_enqueues_and_costs_them_no_query(
    django_assert_num_queries,
):
    drain(advance=3 * DAY)
    with django_assert_num_queries(1):
        job = basics.noop.using(delay=DAY).enqueue()
    assert round((fresh(job).run_at - timezone.now()) / DAY) == 4


def test_followed_retries_wait_for_their_backoff():
    job = timed.fail_twice.enqueue()
    assert drain(advance=2 * HOUR, follow_retries=True) == 2
    assert fresh(job).state == "scheduled"
    assert drain(advance=DAY, follow_retries=True) == 1
    assert ran_after(HOUR) == [3]


def test_a_failure_is_raised_with_the_time_left_where_it_happened():
    timed.fail_twice.using(delay=2 * DAY).enqueue()
    with pytest.raises(ConnectionError):
        drain(advance=9 * DAY)
    assert days_ahead() == 2
    assert clock() < clock()


def test_snoozes_add_up():
    timed.snooze_for_days.enqueue(3)
    assert drain(advance=3 * DAY) == 4
    assert ran_after(DAY) == [3]


def test_a_rate_lets_jobs_start_period_by_period():
    timed.rated.enqueue_many([{}] * 7)
    assert drain(advance=2 * HOUR) == 6
    assert ran_after(HOUR) == [0, 0, 1, 1, 2, 2]


def test_a_job_expires_at_its_time_unless_it_has_started_by_then():
    in_time = basics.noop.using(delay=HOUR, expires=DAY).enqueue()
    unserved = basics.noop.using(queue="other", expires=DAY).enqueue()
    assert drain(advance=5 * DAY, queues="default") == 1
    assert (fresh(in_time).state, fresh(unserved).state) == ("done", "cancelled")
    assert fresh(unserved).finished_at - unserved.enqueued_at == DAY


def test_a_debounced_job_waits_for_quiet_or_its_limit():
    for edit in range(8):
        timed.debounced.enqueue(edit)
        drain(advance=9 * MINUTE)
    drain(advance=MINUTE)
    first = Job.objects.earliest("pk").enqueued_at
    assert [(edit, round((at - first) / MINUTE)) for edit, at in results()] == [(6, 60), (7, 73)]


def test_a_debounced_job_follows_the_retry_of_the_one_before_it():
    timed.debounced.enqueue("first", fail=True)
    drain(advance=HOUR, follow_retries=True)
    second = timed.debounced.enqueue("second")
    assert drain(advance=2 * DAY) == 2
    (_, first_at), (_, second_at) = results()
    assert (second_at, fresh(second).token) == (first_at, 1)


def test_keys_and_once_expire():
    def both_are_free():
        keyed, guarded = timed.keyed.enqueue(), timed.guarded.enqueue()
        was_new = keyed.state == "ready"
        drain()
        return was_new, fresh(guarded).result

    assert both_are_free() == (True, True)
    drain(advance=23 * HOUR)
    assert both_are_free() == (False, False)
    drain(advance=HOUR)
    assert both_are_free() == (True, True)


@pytest.mark.parametrize("start", [PAST, FUTURE])
def test_a_schedule_fires_each_occurrence_in_its_turn_from_any_date(start):
    Schedule.objects.create(
        name="daily", handler=recurring.report.name, args=[1], cron="0 9 * * *", catch_up="none"
    )
    with time_machine.travel(start, tick=False), follow_clock():
        assert drain() == 0
        assert drain(advance=HOUR / 2) == 1
        assert drain(advance=2 * DAY) == 2
        assert drain(advance=2 * DAY, schedules=False) == 0
        assert drain(advance=DAY) == 1
    nine = start.replace(hour=9, minute=0)
    assert [result[2] for result in results()] == [nine + n * DAY for n in (0, 1, 2, 5)]


def test_a_schedule_that_is_too_busy_is_named_with_the_way_out():
    Schedule.objects.create(name="busy", handler=basics.noop.name, every=60)
    with pytest.raises(DrainError, match=r"basics.noop ran 3 times.*schedules=False"):
        drain(advance=DAY, limit=3)


@pytest.mark.parametrize(
    ("keywords", "told"),
    [
        ({"advance": -1}, "advance must be between 0"),
        ({"advance": FUTURE}, "advance must be a number of seconds or a timedelta"),
        ({"advance": 1, "now": 1}, "not both"),
    ],
)
def test_a_bad_advance_is_refused(keywords, told):
    with pytest.raises(InvalidOption, match=told):
        drain(**keywords)


class StartsAtThePresent:
    """Whichever of these runs second would see what the first had left."""

    def test_one(self):
        assert days_ahead() == 0
        assert type(database()) in {Postgres, SQLite}
        drain(advance=5 * DAY)
        assert days_ahead() == 5

    test_two = test_one


class RolledBackTests(StartsAtThePresent, TestCase):
    pass


class FlushedTests(StartsAtThePresent, TransactionTestCase):
    pass


def by_time_machine(start):
    return time_machine.travel(start, tick=False), "shift"


def by_ticking_time_machine(start):
    return time_machine.travel(start), "shift"


def by_freezegun(start):
    return freezegun.freeze_time(start), "tick"


@pytest.mark.parametrize("library", [by_time_machine, by_freezegun])
@pytest.mark.parametrize("start", [PAST, FUTURE])
def test_stored_time_follows_pythons_clock(library, start):
    travel, move = library(start)
    with travel as traveller, follow_clock():
        job = timed.drip.using(delay=DAY).enqueue(2)
        assert (job.enqueued_at, job.run_at) == (start, start + DAY)
        assert drain() == 0
        getattr(traveller, move)(DAY)
        assert drain() == 1
        assert drain(advance=2 * DAY) == 1
        # Other tests share the server, but no transaction of theirs is as old as the jump.
        old = monitoring.snapshot().old_transaction
        assert old is None or 0 < old.seconds < 3600
    assert results() == [start + DAY, start + 3 * DAY]


@pytest.mark.parametrize("library", [by_time_machine, by_ticking_time_machine, by_freezegun])
def test_with_shift_handlers_see_pythons_clock_advance(library):
    travel, move = library(PAST)
    with travel as traveller, follow_clock(shift=getattr(traveller, move)):
        timed.drip_by_python.enqueue(2, 5)
        assert drain(advance=7 * DAY) == 3
        assert round((timezone.now() - PAST) / DAY) == 7
    assert ran_after(DAY) == [0, 2, 7]
    assert days_ahead() == 0


def is_following():
    return type(database()) not in {Postgres, SQLite} and clock() == PAST


@time_machine.travel(PAST, tick=False)
def test_it_decorates_functions_and_ends_with_them():
    async def asynchronous():
        return await sync_to_async(is_following)()

    clock()
    assert follow_clock()(is_following)()
    assert follow_clock(is_following)()
    assert async_to_sync(follow_clock()(asynchronous))()
    with pytest.raises(ZeroDivisionError):
        follow_clock()(lambda: 1 / 0)()
    assert not is_following()


@follow_clock()
@time_machine.travel(PAST, tick=False)
class DecoratedTests(TestCase):
    @classmethod
    def setUpTestData(cls):
        cls.job = basics.noop.enqueue()

    def test_the_data_of_the_class_follows(self):
        assert self.job.enqueued_at == PAST

    async def test_an_async_test_follows(self):
        assert (await basics.noop.aenqueue()).enqueued_at == PAST


@follow_clock()
class TestAPlainClass:
    def test_it_follows_and_takes_fixtures(self, time_machine):
        time_machine.move_to(PAST, tick=False)
        assert is_following()


def test_a_decorated_class_leaves_nothing_behind():
    @follow_clock()
    class Case(unittest.TestCase):
        def test_it(self):
            assert is_following()

    clock()
    with time_machine.travel(PAST, tick=False):
        suite = unittest.defaultTestLoader.loadTestsFromTestCase(Case)
        result = suite.run(unittest.TestResult())
        assert (result.testsRun, result.wasSuccessful(), is_following()) == (1, True, False)


def test_what_cannot_be_followed_is_refused():
    with time_machine.travel(PAST) as traveller:
        for wrong in (traveller, traveller.shift):
            with pytest.raises(InvalidOption, match="shift="):
                follow_clock(wrong)
        with pytest.raises(InvalidOption, match="must be a function"):
            follow_clock(shift=traveller)
    with pytest.raises(TypeError, match="generator"):
        follow_clock()(lambda: (yield))

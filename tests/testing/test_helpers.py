from datetime import date
from unittest.mock import ANY

import pytest

from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.testing import (
    DrainError,
    assert_enqueued,
    assert_not_enqueued,
    drain,
    run_twice,
)
from tests.testapp.jobs import basics, drained
from tests.testapp.models import Effect

pytestmark = pytest.mark.django_db


def test_enqueued_call_matches_however_it_is_spelled():
    basics.divide.enqueue(9, 3)
    stored = basics.divide.enqueue(a=[date(2027, 1, 1)])
    assert assert_enqueued(basics.divide, (date(2027, 1, 1),), b=0) == stored
    assert assert_enqueued(basics.divide, ANY) == stored


def test_missing_call_fails_with_those_that_were_enqueued():
    with pytest.raises(AssertionError, match="It has no jobs"):
        assert_enqueued(basics.echo, 1)
    basics.echo.enqueue_many({"value": str(n)} for n in range(12))
    with pytest.raises(AssertionError, match=r"(?s)echo\(1\) was not.*value='1'\): ready.*2 more"):
        assert_enqueued(basics.echo, 1)


def test_call_that_could_never_be_enqueued_is_an_error():
    with pytest.raises(InvalidArguments, match="Did you mean 'value'"):
        assert_enqueued(basics.echo, valeu=1)


def test_not_enqueued_sees_a_job_that_has_run():
    basics.noop.enqueue()
    drain()
    assert_not_enqueued(basics.echo)
    with pytest.raises(AssertionError, match=r"noop\(\): done"):
        assert_not_enqueued(basics.noop)


def test_second_run_is_the_same_job_and_no_other_runs():
    drained.write.enqueue("bystander")
    job = run_twice(drained.identify.using(delay=60))
    first, second = (effect.label.split() for effect in Effect.objects.order_by("pk"))
    assert (first[0], second[0], first[1]) == ("1", "2", second[1])
    assert (job.state, job.attempts, job.failures) == ("done", 2, 0)


@pytest.mark.parametrize(
    ("handler", "arguments", "effects"),
    [
        (drained.write, ["unguarded"], 2),
        (drained.one_at_a_time, [1], 2),
        (drained.guarded, ["key"], 1),
        (drained.resumable, [1, None], 1),
    ],
)
def test_run_twice_shows_whether_an_effect_repeats(handler, arguments, effects):
    run_twice(handler, *arguments)
    assert Effect.objects.count() == effects


def test_atomic_handler_has_no_second_run():
    assert run_twice(drained.all_or_nothing, fail=False).attempts == 1


def test_run_twice_raises_the_handlers_exception():
    with pytest.raises(ZeroDivisionError):
        run_twice(basics.divide, 1)


def test_run_twice_does_not_pass_by_running_nothing(events):
    run_twice(basics.keyed, 1)
    with pytest.raises(DrainError, match=r"held by .*keyed #\d+, which is done"):
        run_twice(basics.keyed, 1)


def test_assert_not_enqueued_can_be_about_one_call():
    basics.divide.enqueue(1, b=2)
    assert_not_enqueued(basics.divide, 1, 3)
    with pytest.raises(AssertionError, match=r"divide\(a=1, b=2\) was enqueued"):
        assert_not_enqueued(basics.divide, a=1, b=2)
    with pytest.raises(InvalidArguments):
        assert_not_enqueued(basics.divide, 1, misspelled=2)

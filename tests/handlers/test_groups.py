"""Exception groups are opened."""

import asyncio
from datetime import timedelta

import psycopg
import pytest
from django.db import OperationalError
from django.utils import timezone

from django_leasejobs import GiveUp, Snooze, current_job, job
from django_leasejobs.core.running_job import Stopped
from django_leasejobs.models import DeadLetter
from django_leasejobs.testing import drain


def outage():
    error = OperationalError("The connection is lost.")
    error.__cause__ = psycopg.OperationalError()
    return error


def group(*errors):
    return BaseExceptionGroup("several", errors)


def attempt(func, **options):
    stored = job(func, **options).enqueue()
    try:
        drain(limit=0)
    except BaseException:
        assert stored.history.exists()
    stored.refresh_from_db()
    return stored


async def fail(error):
    raise error


def in_task_groups(*errors):
    async def inner():
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(asyncio.Event().wait())
            for error in errors:
                tasks.create_task(fail(error))

    async def outer():
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(inner())

    return outer


def test_snoozes_in_a_task_group_wait_for_the_longest():
    stored = attempt(in_task_groups(Snooze(60), Snooze(3600)))
    assert (stored.state, stored.failures, stored.history.count()) == ("scheduled", 0, 0)
    assert stored.run_at > timezone.now() + timedelta(minutes=50)


@pytest.mark.parametrize(
    ("errors", "state", "failures", "message"),
    [
        ([GiveUp("gone")], "dead", 1, "GiveUp: gone"),
        ([Snooze(60), KeyError(1), GiveUp("gone")], "dead", 1, "GiveUp: gone"),
        ([Snooze(60), KeyError(1), ValueError(2)], "scheduled", 1, "KeyError: 1"),
        ([outage(), KeyError(1)], "scheduled", 1, "KeyError: 1"),
        ([Snooze(60), outage()], "scheduled", 0, "OperationalError: The connection is lost."),
    ],
)
def test_the_gravest_leaf_decides_and_is_the_cause(errors, state, failures, message):
    stored = attempt(in_task_groups(*errors))
    failure = stored.history.get()
    assert (stored.state, stored.failures, failure.error) == (state, failures, message)
    assert failure.exception.endswith(message.partition(":")[0])
    assert all(type(error).__name__ in failure.traceback for error in errors)


def test_dead_letters_are_told_apart_by_their_leaves():
    for error in (KeyError(1), KeyError(2), ValueError(3)):
        attempt(in_task_groups(error), max_attempts=1)
    first, second, third = DeadLetter.objects.order_by("pk")
    assert first.cause == second.cause != third.cause
    assert (first.exception, first.frame) == ("builtins.KeyError", f"{__name__}.fail")


def test_a_cancelled_sibling_does_not_hide_a_snooze():
    def handler():
        raise group(asyncio.CancelledError(), group(Snooze(60)))

    stored = attempt(handler)
    assert (stored.state, stored.failures) == ("scheduled", 0)


def test_a_stop_inside_a_group_is_no_failure():
    def handler():
        if current_job().attempt == 1:
            raise group(group(Stopped()), asyncio.CancelledError())

    stored = job(handler).enqueue()
    drain()
    stored.refresh_from_db()
    assert (stored.state, stored.attempts, stored.failures) == ("done", 2, 0)


def test_a_leaf_that_was_never_raised_has_the_groups_frame():
    def handler():
        raise group(ValueError("row 4"))

    letter = attempt(handler, max_attempts=1).dead_letters.get()
    assert (letter.error, letter.frame.rpartition(".")[2]) == ("ValueError: row 4", "handler")

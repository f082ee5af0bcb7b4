"""What is retried, and when."""

import pickle
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import psycopg
import pytest
from django.db import OperationalError

from django_leasejobs import GiveUp, Retry, Snooze, job
from django_leasejobs.core import options
from django_leasejobs.exceptions import InvalidOption, JobLost, JobTimeout
from django_leasejobs.execution import blame
from django_leasejobs.store.outcomes import Dead
from django_leasejobs.testing import drain
from django_leasejobs.worker import protocol
from tests.store.helpers import ERROR, take
from tests.support.states import fresh, history
from tests.testapp.jobs.basics import noop

pytestmark = pytest.mark.django_db


def outage():
    error = OperationalError("The connection is lost.")
    error.__cause__ = psycopg.OperationalError()
    return error


def group(*errors):
    return ExceptionGroup("several", errors)


def attempt(error, **given):
    @job(**given)
    def fail():
        raise error

    stored = fail.enqueue()
    with suppress(Exception):
        drain()
    return fresh(stored)


def delay_of(stored):
    return (stored.run_at - stored.history.get().failed_at).total_seconds()


@pytest.mark.parametrize(
    ("error", "state"),
    [
        (ConnectionResetError(), "scheduled"),
        (PermissionError(), "dead"),
        (KeyError(), "dead"),
        (Retry(5), "scheduled"),
        (group(OSError(), Snooze(5)), "scheduled"),
        (group(OSError(), group(Retry(5), PermissionError())), "dead"),
    ],
)
def test_only_what_the_lists_allow_is_retried(error, state):
    stored = attempt(error, retry_on=OSError, give_up_on=[PermissionError])
    assert (stored.state, stored.failures) == (state, 1)


def test_a_groups_dead_letter_names_the_error_that_was_final():
    stored = attempt(group(OSError(), KeyError("k")), retry_on=[OSError])
    assert stored.dead_letters.get().exception == "builtins.KeyError"


@pytest.mark.parametrize("given", [{"retry_on": [KeyError]}, {"give_up_on": [Exception]}])
@pytest.mark.parametrize("error", [outage(), Snooze(60)])
def test_the_lists_make_nothing_final_that_is_free(given, error):
    stored = attempt(error, **given)
    assert (stored.state, stored.failures) == ("scheduled", 0)


@pytest.mark.parametrize(
    ("given", "final"),
    [
        ({"retry_on": [KeyError]}, (False, False)),
        ({"give_up_on": [Exception]}, (False, False)),
        ({"give_up_on": [JobTimeout]}, (True, False)),
        ({"give_up_on": [JobLost]}, (False, True)),
    ],
)
def test_a_coordinator_gives_up_on_a_timeout_or_a_crash_only_if_it_is_named(given, final):
    known = protocol.unpack_options(protocol.pack_options(options.read(given)))
    noop.enqueue()
    [claim] = take()
    timeout = blame.killed_for_timeout(claim, known, ERROR, own=True)
    crash = blame.lost(claim, known, ERROR, seen_alone=True)
    assert (isinstance(timeout, Dead), isinstance(crash, Dead)) == final
    assert not blame.lost(claim, known, ERROR, seen_alone=False).counted
    assert not blame.killed_for_timeout(claim, known, ERROR, own=False).counted


@pytest.mark.parametrize(
    "error", [Retry(7200), Retry(" 7200 "), group(Retry(9), KeyError(), Retry(timedelta(hours=2)))]
)
def test_retry_sets_the_exact_delay_of_a_counted_failure(error):
    stored = attempt(error, backoff=lambda failures: 1)
    assert history(stored) == [("raised", True)]
    assert delay_of(stored) == pytest.approx(7200, abs=0.01)


def test_retry_holds_when_it_is_raised_from_an_outage():
    error = Retry(90)
    error.__cause__ = outage()
    assert delay_of(attempt(error)) == pytest.approx(90, abs=0.01)


def test_retry_without_a_delay_backs_off():
    assert delay_of(attempt(Retry(), backoff=lambda n: 33)) == pytest.approx(33, abs=0.01)


def test_retry_uses_up_the_attempts():
    stored = attempt(Retry(5), max_attempts=1)
    assert "another attempt in 5 s" in stored.dead_letters.get().error


def test_retry_reads_a_retry_after_header():
    in_an_hour = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert Retry(in_an_hour).delay == pytest.approx(3600, abs=60)
    assert Retry("Wed, 21 Oct 2015 07:28:00 GMT").delay == 0
    assert Retry("").delay is None
    assert pickle.loads(pickle.dumps(Retry("12"))).delay == 12
    for bad in ("soon", "-1", -1, True):
        with pytest.raises(InvalidOption, match="Retry's delay"):
            Retry(bad)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"retry_on": ["OSError"]}, "takes exception classes"),
        ({"give_up_on": OSError()}, "takes exception classes"),
        ({"retry_on": [ExceptionGroup]}, "a group is opened"),
        ({"retry_on": [GiveUp]}, "the opposite"),
        ({"give_up_on": [Retry]}, "the opposite"),
        ({"retry_on": [KeyError], "give_up_on": [LookupError]}, "includes it"),
        ({"retry_on": [KeyError], "max_attempts": 1}, "max_attempts above 1"),
        ({"debounce": 5}, "needs key"),
        ({"key": "k", "debounce_max": 5}, "needs debounce"),
        ({"key": "k", "debounce": 5, "debounce_max": 4}, "at least as long"),
        ({"key": "k", "debounce": 5, "key_until": "finished"}, "Leave key_until out"),
        ({"key": "k", "debounce": 5, "expires": 5}, "longer than debounce"),
        ({"expires": datetime.now(UTC)}, r"using\(expires=\)"),
        ({"key": "k", "debounce": 5, "ordered_by": "k"}, "order of ordered_by"),
        ({"expires": 0}, "expires must be between"),
        ({"on_dead": "shop.jobs.alert"}, "on_dead: .* is not a handler"),
        ({"on_dead": noop.bind()}, "on_dead: A bound job"),
    ],
)
def test_options_that_cannot_work_are_refused_where_they_are_declared(given, message):
    with pytest.raises(InvalidOption, match=message):
        job(**given)(lambda: None)

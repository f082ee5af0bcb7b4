"""Declaring a handler, and enqueuing."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from asgiref.sync import async_to_sync
from django.db import transaction
from django.db.models.functions import TruncHour

from django_leasejobs import current_job, job
from django_leasejobs.core import registry
from django_leasejobs.core.options import Rate, rate
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.models import Job
from tests.testapp.jobs.basics import divide, echo, keyed, noop

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_handlers", dict(registry._handlers))


def invoice(account, period="2027-01"):
    """Send it."""


def test_the_exports_work_before_django_is_set_up():
    code = "from django_leasejobs import *; job(queue='a')(lambda: 1); batch, once, schedule"
    subprocess.run([sys.executable, "-c", code], check=True, env={})


def test_a_handler_is_still_its_function():
    assert divide(6, 3) == 2
    assert (job(invoice).__doc__, job(invoice).__name__) == ("Send it.", "invoice")
    with pytest.raises(RuntimeError, match="only while a job runs"):
        current_job()


def test_enqueue_returns_the_job_as_it_is_stored():
    returned = echo.using(queue=" mail ", priority=7, delay=timedelta(minutes=5)).enqueue([1])
    stored = Job.objects.get()
    for field in Job._meta.concrete_fields:
        assert getattr(returned, field.attname) == getattr(stored, field.attname), field
    assert (stored.queue, stored.priority, stored.state) == ("mail", 7, "scheduled")
    assert abs(stored.run_at - stored.enqueued_at - timedelta(minutes=5)) < timedelta(seconds=0.001)
    assert not returned.duplicate


def test_a_backdated_job_is_ready_and_its_age_counts_from_its_enqueue():
    past = datetime(2020, 1, 1, tzinfo=UTC)
    noop.using(run_at=past).enqueue()
    stored = Job.objects.get()
    assert (stored.state, stored.run_at, stored.due_at) == ("ready", past, stored.enqueued_at)


def test_a_jobs_time_can_be_truncated_in_any_zone(settings):
    settings.TIME_ZONE = "Europe/Berlin"
    noop.using(run_at=datetime(2027, 1, 1, 12, 37, tzinfo=UTC)).enqueue()
    hours = Job.objects.values_list(TruncHour("run_at"), flat=True)
    assert hours.get() == datetime(2027, 1, 1, 12, tzinfo=UTC)


def test_a_variant_leaves_its_handler_unchanged():
    noop.using(queue="other", key="k").enqueue()
    assert (noop.enqueue().queue, noop.enqueue().key) == ("default", None)


def test_aenqueue_and_bound_jobs_are_stored():
    async_to_sync(echo.aenqueue)(1)
    echo.using(priority=1).bind(2).enqueue()
    assert list(Job.objects.order_by("id").values_list("args", "priority")) == [([1], 0), ([2], 1)]


def test_a_rolled_back_enqueue_leaves_no_job():
    with transaction.atomic():
        noop.enqueue()
        keyed.enqueue(1)
        noop.enqueue_many([{}] * 3)
        transaction.set_rollback(True)
    assert not Job.objects.exists()


def test_enqueue_many_keeps_the_order_and_may_read_from_the_database():
    noop.enqueue_many({"n": n} for n in range(6000))
    source = Job.objects.filter(name=noop.name).order_by("id").values_list("kwargs", flat=True)
    assert echo.enqueue_many({"value": call["n"]} for call in source.iterator()) == 6000
    stored = Job.objects.filter(name=echo.name).order_by("id").values_list("kwargs", flat=True)
    assert [call["value"] for call in stored] == list(range(6000))


def test_enqueue_many_stores_nothing_when_one_item_is_bad():
    calls = [{"value": n} for n in range(6000)] + [{"value": {1}}]
    with pytest.raises(InvalidArguments, match="item 6001; none was stored"):
        echo.enqueue_many(calls)
    with pytest.raises(InvalidArguments, match="item 1 must be a dict"):
        echo.enqueue_many([(1,)])
    assert not Job.objects.exists()
    assert echo.enqueue_many([]) == 0


@pytest.mark.parametrize(
    ("args", "kwargs", "reason"),
    [
        ((), {}, "missing a required argument: 'account'"),
        ((1, 2, 3), {}, "too many positional arguments"),
        ((), {"acount": 1}, "takes no argument 'acount'. Did you mean 'account'?"),
        ((1,), {"account": 1}, "multiple values"),
    ],
)
def test_arguments_that_do_not_fit_are_refused_at_the_call(args, kwargs, reason):
    with pytest.raises(TypeError, match=r"basics\.keyed: ") as error:
        keyed.enqueue(*args, **kwargs)
    assert reason in str(error.value)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"run_at": datetime(2027, 1, 1)}, "naive"),
        ({"run_at": "2027-01-01"}, "must be a datetime"),
        ({"run_at": datetime.max.replace(tzinfo=UTC)}, "1970 to 9998"),
        ({"run_at": datetime.now(UTC), "delay": 1}, "not both"),
        ({"delay": -1}, "between 0 seconds and 100 years"),
        ({"delay": float("nan")}, "between 0 seconds and 100 years"),
        ({"delay": 10**400}, "between 0 seconds and 100 years"),
        ({"delay": "5m"}, "a number of seconds or a timedelta"),
        ({"priority": 101}, "from -100 to 100"),
        ({"queue": "a,b"}, "one word"),
        ({"queue": "q" * 256}, "longer than 255 bytes"),
        ({"key": "k" * 1001}, "longer than 1000 bytes"),
        ({"key": "a\0"}, "NUL"),
        ({"key": ""}, "empty"),
        ({"key": object()}, "must be a string"),
    ],
)
def test_a_bad_variant_is_refused(options, reason):
    with pytest.raises(InvalidOption, match=reason):
        noop.using(**options)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"max_attemps": 3}, "no option 'max_attemps'. Did you mean 'max_attempts'?"),
        ({"max_attempts": 0}, "max_attempts must be a whole number from 1"),
        ({"max_attempts": 2**31}, "max_attempts must be a whole number from 1"),
        ({"timeout": 0}, "timeout must be between"),
        ({"atomic": "yes"}, "True or False"),
        ({"name": ""}, "one word"),
        ({"key": "{acount}"}, "not an argument. Did you mean 'account'?"),
        ({"key": "{account"}, "not a format string"),
        ({"key": "{}"}, "must name its arguments"),
        ({"key": lambda a, b, c: a}, "must take the handler's arguments"),
        ({"key_until": "finish"}, "Did you mean 'finished'?"),
        ({"rate": "100"}, 'such as "100/m"'),
        ({"rate": "0/s"}, 'such as "100/m"'),
        ({"rate": "5/fortnight"}, 'such as "100/m"'),
        ({"max_running": 0}, "max_running must be a whole number from 1"),
        ({"limit_by": "{account}"}, "needs max_running or rate"),
        ({"limit_by": "{tenant}", "max_running": 1}, "not an argument"),
        ({"name": noop.name}, "already belongs to"),
        ({"aliases": [noop.name]}, "already belongs to"),
    ],
)
def test_a_bad_option_is_refused_where_it_is_declared(options, reason):
    with pytest.raises(InvalidOption, match=r"test_handlers.invoice: ") as error:
        job(**options)(invoice)
    assert reason in str(error.value)


def test_what_is_no_plain_function_is_refused():
    with pytest.raises(InvalidOption, match="options are keywords"):
        job("billing")
    with pytest.raises(InvalidOption, match="generator"):
        job(lambda: (yield))


@pytest.mark.parametrize("typed", ["100/m", " 100 / Min ", "100 per minute", "100/60s", "100/1M"])
def test_a_rate_is_read_as_people_type_it(typed):
    assert rate(typed) == Rate(100, 60)


@pytest.mark.parametrize(
    "key",
    [
        "{account}:{period}",
        lambda account, period: f"{account}:{period}",
        lambda period, account: f"{account}:{period}",
        lambda a, p: f"{a}:{p}",
        lambda account: f"{account}:2027-01",
        lambda **call: f"{call['account']}:{call['period']}",
    ],
)
def test_a_key_sees_the_arguments_however_they_were_passed(key):
    handler = job(key=key)(invoice)
    assert handler.enqueue(4).key == "4:2027-01"
    assert handler.enqueue(period="2027-01", account=4).duplicate


def test_a_key_function_that_raises_stores_nothing_and_none_means_no_key():
    handler = job(key=lambda account: None if account else 1 / account)(invoice)
    with pytest.raises(ZeroDivisionError):
        handler.enqueue(0)
    assert [handler.enqueue(1).duplicate for _ in range(2)] == [False, False]
    assert Job.objects.count() == 2

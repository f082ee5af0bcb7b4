"""Subclasses and proxies are stored, and make keys, as their plain values. Sizes are bounded."""

import enum
from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from unittest import mock
from uuid import UUID

import pytest
import wrapt
from django.db import models
from django.utils.functional import SimpleLazyObject
from django.utils.safestring import SafeString

from django_leasejobs import batch, current_job, job, once
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.models import Job
from django_leasejobs.values import json_size, payloads
from tests.handlers.helpers import result_of
from tests.testapp.jobs.basics import echo, noop

Plan = enum.Enum("Plan", {"PRO": "pro"}, type=str)
Level = enum.Enum("Level", {"HIGH": 3}, type=int)
Size = models.IntegerChoices("Size", {"BIG": 9})


def odd(base, *args, **kwargs):
    """An instance of a subclass that writes itself in its own way."""
    writers = ("__str__", "__repr__", "__format__", "isoformat")
    return type("Odd", (base,), dict.fromkeys(writers, lambda *_: "odd"))(*args, **kwargs)


KEYLIKE = [
    (Plan.PRO, "pro"),
    (Level.HIGH, 3),
    (Size.BIG, 9),
    (SafeString("<b>"), "<b>"),
    (odd(str, "a"), "a"),
    (odd(int, 4), 4),
    (odd(Decimal, "1.50"), Decimal("1.50")),
    (odd(date, 2027, 1, 2), date(2027, 1, 2)),
    (odd(datetime, 2027, 1, 2, 3, tzinfo=UTC), datetime(2027, 1, 2, 3, tzinfo=UTC)),
    (odd(UUID, int=5), UUID(int=5)),
]
OTHERS = [
    (True, True),
    (odd(float, 0.5), 0.5),
    (odd(time, 9, 30), time(9, 30)),
    (odd(timedelta, 2), timedelta(2)),
    (odd(list, [Plan.PRO]), ["pro"]),
    ((1, (2, Level.HIGH)), [1, [2, 3]]),
    (defaultdict(int, {Plan.PRO: 1}), {"pro": 1}),
]


def forms(value):
    return value, SimpleLazyObject(lambda: value), wrapt.ObjectProxy(value)


@pytest.mark.parametrize("template", ["{value}", lambda value: f"{value}"])
def test_a_key_and_a_limit_are_made_from_the_stored_value(template):
    for number, (value, plain) in enumerate(KEYLIKE + OTHERS):
        options = {"name": f"h{number}", "key": template, "limit_by": template, "max_running": 1}
        handler = job(**options)(lambda value=value: None)
        first = handler.enqueue(plain)
        assert first.key == str(plain)
        for form in forms(value):
            assert repr(payloads.decode(payloads.encode(form))) == repr(plain)
            for bound in (handler.bind(form), handler.bind(value=form), handler.bind()):
                assert (bound.data.key, bound.data.limit_key) == (first.key, first.limit_key)


def test_a_key_that_is_given_is_its_plain_value():
    for value, plain in KEYLIKE:
        for form in forms(value):
            assert noop.using(key=form).enqueue().key == str(plain)
            assert job(key=lambda form=form: form)(lambda: None).bind().data.key == str(plain)
        for key, is_first in ((value, True), (str(plain), False)):
            with once(key) as first, batch(key) as opened:
                assert (first, opened.duplicate) == (is_first, not is_first)


def test_a_key_may_use_what_only_the_callers_object_has_but_a_limit_may_not():
    assert job(key="{plan.name}")(lambda plan: None).enqueue(Plan.PRO).key == "PRO"
    with pytest.raises(InvalidOption, match="limit_by"):
        job(limit_by="{plan.name}", max_running=1)(lambda plan: None).enqueue(Plan.PRO)


@pytest.mark.parametrize("kind", [str, int, dict, list, datetime, UUID])
def test_what_only_claims_to_be_a_storable_type_is_refused(kind):
    with pytest.raises(InvalidArguments, match="is a Mock"):
        echo.enqueue(mock.Mock(spec=kind))


def shared(depth):
    value = [1]
    for _ in range(depth):
        value = [value, value]
    return value


HUGE = {
    "numbers": lambda: [10**3999] * 10**6,
    "decimals": lambda: [Decimal("9" * 10**5)] * 10**6,
    "dates": lambda: [datetime(2027, 1, 1)] * 10**6,
    "shared": lambda: shared(80),
    "keys": lambda: [{"k" * 10**6: 1}] * 10**5,
}


@pytest.mark.parametrize("case", HUGE)
def test_a_huge_value_is_refused_before_it_is_written_out(case):
    value = HUGE[case]()

    @job
    def produce():
        with pytest.raises(InvalidArguments, match="passes the limit"):
            current_job().save_checkpoint(value)
        return value

    with pytest.raises(InvalidArguments, match="passes the limit"):
        echo.enqueue(value)
    assert result_of(produce.enqueue()) is None
    for option in ("key", "queue", "priority", "delay", "run_at"):
        with pytest.raises(InvalidOption, match=option):
            echo.using(**{option: value})


@pytest.mark.parametrize("item", [0, -7, 10**50, "", None, 0.5, [], {}, {"a": 1}, Decimal(1), (0,)])
def test_a_value_of_exactly_the_limit_is_stored(item):
    size = len(text := payloads.encode([item] * 50))
    assert payloads.encode([item] * 50, size) == text
    assert not json_size.exceeds([item] * 50, size)
    with pytest.raises(payloads.Unstorable):
        payloads.encode([item] * 50, size - 1)


@pytest.mark.parametrize(
    ("template", "x", "width"),
    [
        ("{x:>2000000000}", 1, 0),
        ("{x:.2000000000f}", 1.0, 0),
        ("{x!r:0>{width}}", "a", 10**12),
        ("{x:{width}}", 1, "0٢000000000"),
        ("{x:{width:>2000000000}}", 1, 1),
        ("{x:f}", Decimal("1e99999999999"), 0),
        ("{x:,f}", Decimal("1e-99999999999"), 0),
        ("{x:{width}}", date(2027, 1, 1), "%9999Y" * 10**5),
        (lambda x: 10**5000, 1, 0),
    ],
    ids=range(9),
)
def test_a_key_that_would_be_huge_is_refused_before_it_is_made(template, x, width):
    with pytest.raises(InvalidOption, match="longer than 1000 bytes"):
        job(key=template)(lambda x, width: None).enqueue(x, width)
    assert not Job.objects.exists()


def test_ordinary_format_specs_keep_their_keys():
    template = "{n:05d} {text:.2000} {text!r:>{n}} {day:%Y%m} {sum:,.2f} {day.year} {{}}"
    call = {"n": 7, "text": "ab", "day": date(2027, 1, 2), "sum": Decimal("1234.5")}
    stored = job(key=template)(lambda **call: None).enqueue(**call)
    assert stored.key == "00007 ab    'ab' 202701 1,234.50 2027 {}"

import enum
from collections import OrderedDict, namedtuple
from datetime import UTC, datetime, time
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.core.exceptions import FieldError
from django.db import connection, models, transaction
from django.http import QueryDict
from django.test.utils import CaptureQueriesContext
from django.utils.translation import gettext_lazy
from hypothesis import given, settings
from hypothesis import strategies as st

from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.models import Job
from django_leasejobs.values import payloads
from tests.testapp.jobs.basics import echo, noop
from tests.testapp.models import Effect

texts = st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.just("$type")
values = st.recursive(
    st.one_of(
        st.none(),
        st.booleans(),
        st.integers(),
        st.floats(allow_nan=False, allow_infinity=False),
        texts,
        st.datetimes(timezones=st.sampled_from([None, UTC, ZoneInfo("Europe/Berlin")])),
        st.dates(),
        st.times(),
        st.timedeltas(),
        st.decimals(allow_nan=False, allow_infinity=False),
        st.uuids(),
    ),
    lambda inner: st.lists(inner) | st.dictionaries(texts, inner),
)


@settings(derandomize=True, deadline=None, database=None)
@given(values)
def test_a_value_comes_back_as_it_went_in(value):
    assert repr(payloads.decode(payloads.encode(value, 2**20))) == repr(value)


def test_the_second_pass_of_a_repeated_hour_stays_the_second():
    value = datetime(2027, 10, 31, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin"))
    assert payloads.decode(payloads.encode(value, 1024)).timestamp() == value.timestamp()


def test_stored_text_keeps_its_meaning():
    stored = '[{"$type":"decimal","value":"1.10"},{"$type":"time","value":"09:30:00"}]'
    assert payloads.decode(stored) == [Decimal("1.10"), time(9, 30)]


class Colour(models.TextChoices):
    RED = "red"


def test_choices_tuples_and_other_dicts_come_back_in_their_plain_form():
    value = (Colour.RED, OrderedDict(a=1))
    assert payloads.decode(payloads.encode(value, 1024)) == ["red", {"a": 1}]


def cycle():
    value = []
    value.append(value)
    return value


def nested(depth, width=1):
    value = []
    for _ in range(depth):
        value = [value] * width
    return value


REFUSED = {
    "model": (Effect(pk=1), "is an Effect, which cannot be stored. Pass its primary key."),
    "queryset": (Effect.objects.all(), "Pass a list of primary keys"),
    "set": ({1}, "is a set"),
    "bytes": (b"x", "is a bytes"),
    "nan": (float("nan"), "is nan"),
    "infinity": (Decimal("Infinity"), "is Infinity"),
    "nul": ("a\0b", "a NUL character"),
    "nul in a key": ({"a\0": 1}, "a NUL character"),
    "surrogate": ("\ud800", "a lone surrogate"),
    "number key": ({1: "a"}, "keys must be strings"),
    "cycle": (cycle(), "contains itself"),
    "deep": (nested(100_000), "nested more than 100 deep"),
    "exponential": (nested(60, 2), "passes the limit of 1,048,576 bytes"),
    "long": ("x" * 2**21, "passes the limit"),
    "huge number": (10**5000, "more than 4,000 digits"),
    "lazy": (gettext_lazy("x"), "lazy string"),
    "enum": (enum.Enum("Plain", "A").A, "is a Plain"),
    "named tuple": (namedtuple("Point", "x")(1), "is a Point"),
    "query dict": (QueryDict("a=1&a=2"), "is a QueryDict"),
    "inner": ({"rows": [1, {2}]}, "argument 'value'['rows'][1] is a set"),
}


@pytest.mark.django_db
@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_come_back_is_refused_by_name_before_any_sql(case):
    value, reason = REFUSED[case]
    with transaction.atomic():
        with CaptureQueriesContext(connection) as queries, pytest.raises(InvalidArguments) as error:
            echo.enqueue(value)
        assert not queries
        echo.enqueue("the transaction is still usable")
    assert str(error.value).startswith("tests.testapp.jobs.basics.echo: argument 'value'")
    assert reason in str(error.value)


@pytest.mark.django_db
def test_the_limit_is_in_bytes_over_the_whole_call_and_can_be_raised(settings):
    with pytest.raises(InvalidArguments, match="the call passes the limit"):
        noop.enqueue("é" * 300_000, more="é" * 300_000)
    settings.LEASEJOBS = {"MAX_PAYLOAD": 2**21}
    job = noop.enqueue("é" * 300_000, more="é" * 300_000)
    assert Job.objects.get(pk=job.pk).kwargs == {"more": "é" * 300_000}


@pytest.mark.django_db
def test_jobs_can_be_filtered_by_an_argument():
    wanted = noop.enqueue(7, account=4, period="2027-01")
    noop.enqueue(8, account=5, period="2027-02")
    for lookup in ({"kwargs__account": 4}, {"kwargs__period": "2027-01"}, {"args__0": 7}):
        assert Job.objects.get(**lookup) == wanted
    assert Job.objects.get(args=[7]) == wanted
    with pytest.raises(FieldError, match="kwargs__account=4"):
        Job.objects.filter(kwargs__contains={"account": 4})

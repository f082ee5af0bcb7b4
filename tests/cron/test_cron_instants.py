from datetime import UTC, date, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

import pytest

from django_leasejobs.cron import next_occurrence, previous_occurrence
from tests.cron.helpers import occurrences

DAY = timedelta(days=1)


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def is_last(day):
    return (day + DAY).day == 1


def nearest_workday(day, number):
    month = [day.replace(day=1) + DAY * n for n in range(31)]
    month = [other for other in month if other.month == day.month]
    number = number or len(month)
    workdays = [other for other in month if other.weekday() < 5]
    return number <= len(month) and day == min(workdays, key=lambda d: abs(d.day - number))


CALENDAR_RULES = {
    "L * *": is_last,
    "1,L * *": lambda d: d.day == 1 or is_last(d),
    "L-2 * *": lambda d: is_last(d + 2 * DAY),
    "L-29 * *": lambda d: is_last(d + 29 * DAY) and (d + 29 * DAY).month == d.month,
    "LW * *": lambda d: nearest_workday(d, None),
    "1W,15W * *": lambda d: nearest_workday(d, 1) or nearest_workday(d, 15),
    "31W * *": lambda d: nearest_workday(d, 31),
    "* * 5L": lambda d: d.weekday() == 4 and (d + 7 * DAY).month != d.month,
    "* * 7L": lambda d: d.weekday() == 6 and (d + 7 * DAY).month != d.month,
    "* 2 SUN#5": lambda d: (d.month, d.day, d.weekday()) == (2, 29, 6),
    "* * MON#1,WED": lambda d: (d.weekday() == 0 and d.day <= 7) or d.weekday() == 2,
    "13 * FRI#1": lambda d: d.day == 13 or (d.weekday() == 4 and d.day <= 7),
    "30 2 MON": lambda d: d.month == 2 and d.weekday() == 0,
    "1-31 * MON": lambda d: True,
    "13 * +FRI": lambda d: d.day == 13 and d.weekday() == 4,
    "2-10,L * +SAT-MON": lambda d: (2 <= d.day <= 10 or is_last(d)) and d.weekday() in (5, 6, 0),
    "1-7 * */7": lambda d: d.day <= 7 and d.weekday() == 6,
}


@pytest.mark.parametrize("fields", CALENDAR_RULES)
def test_day_rules_agree_with_a_walk_through_the_calendar(fields):
    start, end = utc(2026, 1, 1), utc(2034, 1, 1)
    days = (start.date() + DAY * n for n in range((end - start).days))
    found = takewhile(end.__gt__, occurrences(f"0 9 {fields}", "UTC", start))
    assert [moment.date() for moment in found] == list(filter(CALENDAR_RULES[fields], days))


def test_the_rarest_date_is_found_in_both_directions():
    assert next_occurrence("0 0 * 2 SUN#5", "UTC", utc(2088, 3, 1)) == utc(2128, 2, 29)
    assert previous_occurrence("0 0 * 2 SUN#5", "UTC", utc(2128, 2, 28)) == utc(2088, 2, 29)


def test_the_answer_is_in_utc_whatever_zone_the_question_is_in():
    second_pass = datetime(2027, 10, 31, 2, 10, fold=1, tzinfo=ZoneInfo("Europe/Berlin"))
    found = next_occurrence("*/30 * * * *", "europe/berlin", second_pass)
    assert found.isoformat() == "2027-10-31T01:30:00+00:00"


def test_a_time_that_clocks_always_skip_is_refused():
    with pytest.raises(ValueError, match="no occurrence in Europe/Berlin"):
        next_occurrence("* 2 * MAR 0L", "Europe/Berlin", utc(2027, 1, 1))


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo", "America/New_York"])
def test_the_ends_of_the_calendar_raise_value_error(zone):
    with pytest.raises(ValueError, match="no occurrence"):
        next_occurrence("* * * * *", zone, datetime.max.replace(tzinfo=UTC))
    with pytest.raises(ValueError, match="no occurrence"):
        previous_occurrence("0 0 2 1 *", zone, datetime.min.replace(tzinfo=UTC))


@pytest.mark.parametrize("function", [next_occurrence, previous_occurrence])
@pytest.mark.parametrize("moment", [datetime(2027, 1, 1), date(2027, 1, 1), None])
def test_only_an_aware_datetime_is_accepted(function, moment):
    with pytest.raises(ValueError, match="not an aware datetime"):
        function("@daily", "UTC", moment)

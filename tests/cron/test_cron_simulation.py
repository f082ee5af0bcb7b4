"""Compare the search with a cron daemon that reads a wall clock once a minute."""

from bisect import bisect
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from django_leasejobs.cron import next_occurrence, previous_occurrence
from tests.cron.helpers import occurrences

MINUTE = timedelta(minutes=1)
DAY = timedelta(days=1)

ODD_YEARS = {
    "Australia/Lord_Howe": 2024,  # half an hour
    "Pacific/Apia": 2011,  # a whole day is missing
    "Pacific/Kwajalein": 1969,  # 23 hours come twice
    "America/Sao_Paulo": 2017,  # midnight is missing, and the day's last hour repeats
    "Africa/Casablanca": 2013,  # four changes in a year
    "Antarctica/Troll": 2024,  # two hours
    "Asia/Kathmandu": 1985,  # a quarter of an hour, at New Year
    "America/Havana": 2024,  # midnight comes twice
    "Pacific/Chatham": 2024,  # at 02:45
    "America/St_Johns": 2006,  # at 00:01, back into the day before
    "Europe/Dublin": 2024,  # winter is the daylight-saving time
}


@cache
def clock_changes(zone):
    start = datetime(ODD_YEARS[zone], 1, 1, tzinfo=UTC)
    hours = ((start + timedelta(hours=n)).astimezone(ZoneInfo(zone)) for n in range(366 * 24))
    return [b.astimezone(UTC) for a, b in pairwise(hours) if a.utcoffset() != b.utcoffset()]


@cache
def clock_readings(zone, change):
    ticks = (change + MINUTE * n for n in range(-2 * 1440, 2 * 1440))
    return [(tick, tick.astimezone(ZoneInfo(zone)).replace(tzinfo=None)) for tick in ticks]


def simulate(fields, readings):
    minutes, hours, days, months, weekdays = (values for _, values in fields)
    star = [text.startswith("*") for text, _ in fields]
    combine = all if star[2] or star[4] else any

    def matches(wall):
        return (
            wall.minute in minutes
            and wall.hour in hours
            and wall.month in months
            and combine([wall.day in days, wall.isoweekday() % 7 in weekdays])
        )

    fired = []
    latest = readings[0][1]
    for tick, wall in readings[1:]:
        # A fixed time is due when the clock first reaches or passes it.
        reached = False
        while latest < wall:
            latest += MINUTE
            reached = reached or matches(latest)
        if matches(wall) if star[0] or star[1] else reached:
            fired.append(tick)
    return fired


def field(low, high, likely):
    """Draw a field's text with the values that it stands for."""
    value = st.sampled_from(likely) | st.integers(low, high)
    step = st.integers(1, (high - low) // 2)
    return st.one_of(
        st.sets(value, min_size=1, max_size=4).map(lambda v: (",".join(map(str, v)), v)),
        st.tuples(value, value)
        .map(sorted)
        .map(lambda r: (f"{r[0]}-{r[1]}", range(r[0], r[1] + 1))),
        step.map(lambda n: (f"*/{n}", range(low, high + 1, n))),
        st.just(("*", range(low, high + 1))),
    )


def draw_fields(data, wall):
    near = [wall + timedelta(hours=n) for n in (-1, -2, 0, 1)]
    times = [field(0, 59, [0, 1, 15, 30, 45, 59]), field(0, 23, [w.hour for w in near])]
    if data.draw(st.integers(0, 2)):
        dates = [st.just(("*", range(32)))] * 3
    else:
        dates = [
            field(1, 31, [w.day for w in near]),
            st.sampled_from([("*", range(13)), (str(wall.month), {wall.month})]),
            field(0, 6, [w.isoweekday() % 7 for w in near]),
        ]
    return data.draw(st.tuples(*times, *dates))


@pytest.mark.parametrize("zone", ODD_YEARS)
@seed(2027)
@settings(max_examples=30, deadline=None, database=None)
@given(data=st.data())
def test_occurrences_match_a_minute_by_minute_clock(zone, data):
    change = data.draw(st.sampled_from(clock_changes(zone)))
    readings = clock_readings(zone, change)
    fields = draw_fields(data, change.astimezone(ZoneInfo(zone)))
    cron = " ".join(text for text, _ in fields)
    start, end = readings[0][0], readings[-1][0]
    expected = simulate(fields, readings)

    # A dense expression is followed for a few hundred occurrences around the change.
    skip = max(bisect(expected, change) - 150, 0)
    found = takewhile(end.__ge__, occurrences(cron, zone, [start, *expected][skip]))
    assert list(islice(found, 300)) == expected[skip : skip + 300]

    for minutes in range(-180, 180, 15):
        for nudge in (timedelta(0), timedelta(microseconds=-1)):
            moment = change + MINUTE * minutes + nudge
            split = bisect(expected, moment)
            earlier, later = expected[:split], expected[split:]
            following = next_occurrence(cron, zone, moment)
            preceding = previous_occurrence(cron, zone, moment)
            assert following == later[0] if later else following > end
            assert preceding == earlier[-1] if earlier else preceding <= start

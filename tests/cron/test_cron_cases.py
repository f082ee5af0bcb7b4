"""Known occurrences around clock changes and calendar rules. All times are UTC."""

from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

import pytest

from django_leasejobs.cron import next_occurrence, previous_occurrence
from tests.cron.helpers import occurrences

CASES = [
    pytest.param(
        "30 2 * * *",
        "Europe/Berlin",
        "2027-03-26 12:00",
        ["2027-03-27 01:30", "2027-03-28 01:00", "2027-03-29 00:30", "2027-03-30 00:30"],
        id="gap: fixed time runs at the first instant after it",
    ),
    pytest.param(
        "0 2 * * *",
        "Europe/Berlin",
        "2027-03-26 12:00",
        ["2027-03-27 01:00", "2027-03-28 01:00", "2027-03-29 00:00", "2027-03-30 00:00"],
        id="gap: first missing minute",
    ),
    pytest.param(
        "0,30 2,3 * * *",
        "Europe/Berlin",
        "2027-03-27 12:00",
        ["2027-03-28 01:00", "2027-03-28 01:30", "2027-03-29 00:00", "2027-03-29 00:30"],
        id="gap: 02:00, 02:30 and 03:00 collapse into one run",
    ),
    pytest.param(
        "15 0-23 * * *",
        "Europe/Berlin",
        "2027-03-28 00:00",
        ["2027-03-28 00:15", "2027-03-28 01:00", "2027-03-28 01:15", "2027-03-28 02:15"],
        id="gap: an hour range is fixed-time, so 02:15 runs at 03:00",
    ),
    pytest.param(
        "30 2 * * *",
        "Europe/Berlin",
        "2027-03-28 00:59:59",
        ["2027-03-28 01:00", "2027-03-29 00:30", "2027-03-30 00:30", "2027-03-31 00:30"],
        id="one second before the gap",
    ),
    pytest.param(
        "30 2 * * *",
        "Europe/Berlin",
        "2027-03-28 01:00",
        ["2027-03-29 00:30", "2027-03-30 00:30", "2027-03-31 00:30", "2027-04-01 00:30"],
        id="strictly after: the shifted run does not repeat",
    ),
    pytest.param(
        "0 */2 * * *",
        "Europe/Berlin",
        "2027-03-27 22:00",
        ["2027-03-27 23:00", "2027-03-28 02:00", "2027-03-28 04:00", "2027-03-28 06:00"],
        id="gap: wildcard hour gets no catch-up",
    ),
    pytest.param(
        "*/30 2 * * *",
        "Europe/Berlin",
        "2027-03-27 00:45",
        ["2027-03-27 01:00", "2027-03-27 01:30", "2027-03-29 00:00", "2027-03-29 00:30"],
        id="gap: wildcard minute skips that day",
    ),
    pytest.param(
        "*/30 * * * *",
        "Europe/Berlin",
        "2027-03-28 00:00",
        ["2027-03-28 00:30", "2027-03-28 01:00", "2027-03-28 01:30", "2027-03-28 02:00"],
        id="gap: wildcard follows real time",
    ),
    pytest.param(
        "30 2 * * *",
        "Europe/Berlin",
        "2027-10-29 12:00",
        ["2027-10-30 00:30", "2027-10-31 00:30", "2027-11-01 01:30", "2027-11-02 01:30"],
        id="repeat: fixed time runs in the first pass only",
    ),
    pytest.param(
        "0 * * * *",
        "Europe/Berlin",
        "2027-10-30 22:30",
        ["2027-10-30 23:00", "2027-10-31 00:00", "2027-10-31 01:00", "2027-10-31 02:00"],
        id="repeat: hourly runs in both passes",
    ),
    pytest.param(
        "*/30 2 * * *",
        "Europe/Berlin",
        "2027-10-30 12:00",
        ["2027-10-31 00:00", "2027-10-31 00:30", "2027-10-31 01:00", "2027-10-31 01:30"],
        id="repeat: wildcard minute runs in both passes",
    ),
    pytest.param(
        "30 2 * * 0",
        "America/New_York",
        "2027-03-06 12:00",
        ["2027-03-07 07:30", "2027-03-14 07:00", "2027-03-21 06:30", "2027-03-28 06:30"],
        id="gap: weekly job is not lost",
    ),
    pytest.param(
        "30 1 * * *",
        "America/New_York",
        "2027-11-05 12:00",
        ["2027-11-06 05:30", "2027-11-07 05:30", "2027-11-08 06:30", "2027-11-09 06:30"],
        id="repeat: once",
    ),
    pytest.param(
        "0,30 1-2 * * *",
        "America/New_York",
        "2027-11-06 12:00",
        ["2027-11-07 05:00", "2027-11-07 05:30", "2027-11-07 07:00", "2027-11-07 07:30"],
        id="repeat: list and range are fixed-time",
    ),
    pytest.param(
        "*/20 * * * *",
        "America/New_York",
        "2027-11-07 05:30",
        ["2027-11-07 05:40", "2027-11-07 06:00", "2027-11-07 06:20", "2027-11-07 06:40"],
        id="repeat: wildcard follows real time",
    ),
    pytest.param(
        "0 9 * * *",
        "America/New_York",
        "2027-03-12 00:00",
        ["2027-03-12 14:00", "2027-03-13 14:00", "2027-03-14 13:00", "2027-03-15 13:00"],
        id="09:00 local holds across a 23-hour day",
    ),
    pytest.param(
        "0 0 13 * 5",
        "UTC",
        "2027-01-01 00:00",
        ["2027-01-08 00:00", "2027-01-13 00:00", "2027-01-15 00:00", "2027-01-22 00:00"],
        id="both day fields restricted: OR",
    ),
    pytest.param(
        "0 0 */2 * 1",
        "UTC",
        "2027-01-01 00:00",
        ["2027-01-11 00:00", "2027-01-25 00:00", "2027-02-01 00:00", "2027-02-15 00:00"],
        id="day field starting with *: AND",
    ),
    pytest.param(
        "0 0 1-31/2 * 1",
        "UTC",
        "2027-01-01 00:00",
        ["2027-01-03 00:00", "2027-01-04 00:00", "2027-01-05 00:00", "2027-01-07 00:00"],
        id="same days without *: OR",
    ),
    pytest.param(
        "0 0 * * 7",
        "UTC",
        "2027-01-01 00:00",
        ["2027-01-03 00:00", "2027-01-10 00:00", "2027-01-17 00:00", "2027-01-24 00:00"],
        id="7 is Sunday",
    ),
    pytest.param(
        "0\t9  * JAN,Feb Mon-fri",
        "UTC",
        "2027-02-25 00:00",
        ["2027-02-25 09:00", "2027-02-26 09:00", "2028-01-03 09:00", "2028-01-04 09:00"],
        id="names in any case; tabs and doubled spaces",
    ),
    pytest.param(
        "0 9-9 * * *",
        "UTC",
        "2027-01-01 00:00",
        ["2027-01-01 09:00", "2027-01-02 09:00", "2027-01-03 09:00", "2027-01-04 09:00"],
        id="one-value range",
    ),
    pytest.param(
        "0 0 29 2 *",
        "UTC",
        "2027-01-01 00:00",
        ["2028-02-29 00:00", "2032-02-29 00:00", "2036-02-29 00:00", "2040-02-29 00:00"],
        id="leap day",
    ),
    pytest.param(
        "0 0 L * *",
        "UTC",
        "2028-01-15 00:00",
        ["2028-01-31 00:00", "2028-02-29 00:00", "2028-03-31 00:00"],
        id="last day of the month",
    ),
    pytest.param(
        "0 9 * * MON#1",
        "UTC",
        "2027-01-01 00:00",
        ["2027-01-04 09:00", "2027-02-01 09:00", "2027-03-01 09:00"],
        id="first Monday",
    ),
    pytest.param(
        " 0\u00a09 * * * \r\n",
        "UTC",
        "2027-01-01 00:00",
        ["2027-01-01 09:00"],
        id="pasted from a web page",
    ),
    pytest.param("@Daily", "UTC", "2027-01-01 00:00", ["2027-01-02 00:00"], id="alias in any case"),
]


@pytest.mark.parametrize(("cron", "zone", "after", "times"), CASES)
def test_occurrences_fall_where_cron_puts_them(cron, zone, after, times):
    start, *expected = (datetime.fromisoformat(t).replace(tzinfo=UTC) for t in [after, *times])
    assert list(islice(occurrences(cron, zone, start), len(expected))) == expected
    for earlier, later in pairwise([start, *expected]):
        assert next_occurrence(cron, zone, earlier) == later
        assert previous_occurrence(cron, zone, later) == later
    for earlier, later in pairwise(expected):
        assert previous_occurrence(cron, zone, later - timedelta(microseconds=1)) == earlier

from datetime import UTC, datetime
from itertools import islice

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from django_leasejobs.cron import MAX_LENGTH, next_occurrence, normalize
from tests.cron.helpers import occurrences

START = datetime(2027, 1, 1, tzinfo=UTC)


def first(cron, count=30):
    return list(islice(occurrences(cron, "UTC", START), count))


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("0\t9  * JAN,Feb Mon-fri", "0 9 * 1,2 1-5"),
        ("\ufeff 0\u00a09\u202f*\u200b * *\r\n", "0 9 * * *"),
        ("0 9 * january-March Monday,wednesday", "0 9 * 1-3 1,3"),
        ("0 9 * Sept Tues,Thurs,Sa", "0 9 * 9 2,4,6"),
        ("0 9 * apriL,JUL wed", "0 9 * 4,7 3"),
        ("0 9 * * FRI-MON", "0 9 * * 5-1"),
        ("0 9 * * MON-SUN", "0 9 * * 1-7"),
        ("0 9 * * 7-2", "0 9 * * 0-2"),
        ("0 9 * * 7,0,sun", "0 9 * * 0"),
        ("0 9 * * 7-7", "0 9 * * 0"),
        ("0 9 ? * MON", "0 9 * * 1"),
        ("0 9 1 * ?", "0 9 1 * *"),
        ("00 09 01 001 *", "0 9 1 1 *"),
        ("*/05 */1 * * *", "*/5 * * * *"),
        ("5-5 9-9/2 * * *", "5 9 * * *"),
        ("0, 30 9 , 17 * * mon, fri", "0,30 9,17 * * 1,5"),
        ("* / 5 9 - 17 * * MON - FRI", "*/5 9-17 * * 1-5"),
        ("0 9\u201317 * * MON\u2014FRI", "0 9-17 * * 1-5"),
        ('"0 9 * * *"', "0 9 * * *"),
        ("\u201c0 9 * * *\u201d", "0 9 * * *"),
        ("` 0 9 * * * `", "0 9 * * *"),
        ("\uff10\u3000\uff19 \uff0a * *", "0 9 * * *"),
        ("'0 9 * * 1' # 9am on Mondays", "0 9 * * 1"),
        ("0 9 l * *", "0 9 L * *"),
        ("0 9 last,lw,l-02,015w * *", "0 9 L,LW,L-2,15W * *"),
        ("0 9 * * 5l,L5,friL,Friday#L,fri#last", "0 9 * * 5L"),
        ("0 9 * * monday#01,7#2", "0 9 * * 1#1,0#2"),
        ("@YEARLY", "0 0 1 1 *"),
        ("@annually", "0 0 1 1 *"),
        ("@monthly", "0 0 1 * *"),
        (" '@Weekly' ", "0 0 * * 0"),
        ("@daily", "0 0 * * *"),
        ("@midnight", "0 0 * * *"),
        ("@hourly", "0 * * * *"),
        ("@minutely", "* * * * *"),
    ],
)
def test_typed_input_gives_the_same_result_as_the_clean_form(typed, clean):
    assert normalize(typed) == normalize(clean) == clean
    assert first(typed) == first(clean)


@pytest.mark.parametrize(
    ("short", "listed"),
    [
        ("0 9 * * FRI-MON", "0 9 * * 5,6,0,1"),
        ("0 9 * * FRI-TUE/2", "0 9 * * 5,0,2"),
        ("0 9 * * 0-7", "0 9 * * *"),
        ("0 9 * * 1-7/2", "0 9 * * 1,3,5,0"),
        ("0 9 1 NOV-FEB *", "0 9 1 11,12,1,2 *"),
        ("0 22-3/2 * * *", "0 22,0,2 * * *"),
        ("0 9 30-2 * *", "0 9 30,31,1,2 * *"),
        ("5/20 * * * *", "5,25,45 * * * *"),
        ("57/1 * * * *", "57,58,59 * * * *"),
        ("*/60 */24 * */3 *", "0 0 * 1,4,7,10 *"),
    ],
)
def test_ranges_and_steps_mean_the_values_they_pass(short, listed):
    assert first(short, 100) == first(normalize(short), 100) == first(listed, 100)


@pytest.mark.parametrize(
    ("cron", "advice"),
    [
        ("", "empty"),
        ("* * * *", "4 fields, and needs five"),
        ("0, 30 * * *", "stray sign"),
        ("0 0 * * * *", "where seconds go"),
        ("0 0 12 ? * MON", "write '0 12 ? * MON'"),
        ("0 0 12 * * ? 2027", "7 fields"),
        ("0 12 * * * 2027", "For every year, write '0 12 * * *'"),
        ("0 0 12 * * ? 2027", "would not keep to 2027"),
        ("*/10 * * * * *", "every=10"),
        ("30 0 9 * * *", "second 0, not 30: write '0 9 * * *'"),
        ("*/10 0 9 * * *", "several times a minute"),
        ("0 9 * * * *", "If the last field is the year, write '0 9 * * *'"),
        ("0 0 12 ? * 2-6", "'0 12 ? * MON-FRI' if it comes from Quartz"),
        ("0 12 ? * 6#3 *", "'0 12 ? * FRI#3' if it comes from Quartz or AWS"),
        ("0 0 8 1-7 * MON", "write '0 8 * * mon#1'"),
        ("0 9 * * mon wed", "write '0 9 * * mon,wed'"),
        ("0 9 * * mon to fri", "write '0 9 * * mon-fri'"),
        ("@daily 09:30", "Write '30 9 * * *'"),
        ("@weekly on monday", "For another time"),
        ("0 9 * * * America/Chicago", "Give 'America/Chicago' as the schedule's timezone"),
        ("0 9 * * * (America/New York)", "'America/New_York' as the schedule's timezone"),
        ("0 9 * * 1 -05:00", "'Etc/GMT+5' as the schedule's timezone"),
        ("0 9 * * * PST", "'America/Los_Angeles'"),
        ("0 9 * * * Europe/Berln", "Did you mean 'Europe/Berlin'?"),
        ("0 9 * * * TZ=UTC", "The expression is then '0 9 * * *'"),
        ("UTC 0 9 * * *", "The expression is then '0 9 * * *'"),
        ("@daily Asia/Tokyo", "The expression is then '@daily'"),
        ("CRON_TZ=UTC 0 0 9 * * *", "timezone. Without the zone: it has 6 fields"),
        ("0 9 * * WET", "Did you mean WED?"),
        ("0 12 * * * 30", "last field is seconds, it can only run at second 0, not 30"),
        ("0 12 * * * 99", "Seconds and years are not supported"),
        ("0 2 * * * /usr/bin/backup --all", "command. Keep only '0 2 * * *'"),
        ("0 2 * * 1 root backup.sh > /dev/null 2>&1", "command. Keep only '0 2 * * 1'"),
        ("@daily backup.sh", "command. Keep only '@daily'"),
        ("0 2 * * * # early\n0 9 * * *", "remove the comment"),
        ("0 9 * * MON #1", "as in MON#1"),
        ("CRON_TZ=Asia/Tokyo 0 9 * * *", "Give 'Asia/Tokyo' as the schedule's timezone"),
        ("run it every day at nine", "6 fields"),
        ("09:30", "write '30 9 * * *'"),
        ("0 0 30 2 *", "day 30 never occurs in month 2"),
        ("0 0 31 APR,JUN *", "write L for the last day"),
        ("0 0 30W,L-29 2 *", "never occurs"),
        ("0 0 */31 * MON#2", "never falls on"),
        ("60 * * * *", "minute 60 is out of range. Use 0 to 59"),
        ("0 24 * * *", "Midnight is 0"),
        ("0 0 0 * *", "Use 1 to 31"),
        ("0 0 * 13 *", "Use 1 to 12"),
        ("0 0 * * 8", "Use 0 to 7"),
        ("*/0 * * * *", "step of 0"),
        ("*/90 * * * *", "Use `every`"),
        ("0 0 28-3/2 * *", "List the days"),
        ("0 0 L-31 * *", "Use L-1 to L-30"),
        ("R 0 * * *", "random"),
        ("H 0 * * *", "hashed"),
        ("H(0-29)/10 0 * * *", "hashed"),
        ("0~30 0 * * *", "random"),
        ("? 0 * * *", "Write * instead"),
        ("0,,5 0 * * *", "extra comma"),
        ("5\u00b2 0 * * *", "not a valid minute"),
        ("1_0 0 * * *", "not a valid minute"),
        ("0\x00 0 * * *", "not a valid minute"),
        ("0 0 * * L", "ambiguous"),
        ("0 0 * * MON#6", "1 to 5 after it"),
        ("0 0 * * MON-FRI#1", "one day before"),
        ("0 0 * * Wendesday", "Did you mean WEDNESDAY?"),
        ("0 0 * JU *", "not a valid month"),
        ("0 0 * MON *", "stands in the place of the month"),
        ("@reboot", "not a time"),
        ("@every 5m", "`every` in place of `cron`"),
        ("@dayly", "Did you mean @daily?"),
        ("daily", "Did you mean @daily?"),
        (None, "not NoneType"),
        (["0", "0"], "not list"),
        pytest.param("1," * 1_000_000 + "1 * * * *", "the limit is 500", id="very long"),
    ],
)
def test_a_refusal_names_the_cause_and_the_fix(cron, advice):
    with pytest.raises(ValueError, match=r"[Cc]ron expression") as refusal:
        normalize(cron)
    assert advice in str(refusal.value)
    with pytest.raises(ValueError, match=r"[Cc]ron expression"):
        next_occurrence(cron, "UTC", START)


def test_the_length_limit_is_exact():
    assert normalize("0 9 * * *".ljust(MAX_LENGTH)) == "0 9 * * *"
    with pytest.raises(ValueError, match="the limit is"):
        normalize("0 9 * * *".ljust(MAX_LENGTH + 1))


PIECES = [*"0127*-/,#LW? ", "31", "MON", "sun", "FEB"]


@seed(1)
@settings(max_examples=400, deadline=None, database=None)
@given(st.integers(0, 4), st.lists(st.sampled_from(PIECES), min_size=1, max_size=4))
def test_any_field_is_refused_clearly_or_has_a_stable_clean_form(place, pieces):
    fields = ["0", "9", "*", "*", "*"]
    fields[place] = "".join(pieces)
    typed = " ".join(fields)
    try:
        clean, refusal = normalize(typed), ""
    except ValueError as error:
        clean, refusal = "", str(error)
    if refusal:
        assert refusal.startswith(f"Cron expression {typed!r}: ")
    else:
        assert normalize(clean) == clean
        assert first(clean) == first(typed)

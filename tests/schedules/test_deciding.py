"""Which occurrences get a job, without a database."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from django_leasejobs.schedules.catch_up import MAX_AT_ONCE, Policy, decide
from django_leasejobs.schedules.timing import Timing
from tests.schedules.helpers import DAY, HOUR, MINUTE, SECOND, T0

HOURLY = [Timing("", 3600, "UTC"), Timing("0 * * * *", None, "UTC")]


def outline(decision):
    return [(span.outcome, span.first, span.last, span.size) for span in decision.spans]


@pytest.mark.parametrize("timing", HOURLY)
@pytest.mark.parametrize(
    ("catch_up", "overlap", "busy", "minutes", "expected"),
    [
        ("latest", "allow", True, 30, [("missed", 0, 2), ("fired", 3, 3)]),
        ("all", "allow", False, 30, [("fired", 0, 3)]),
        ("none", "allow", False, 30, [("missed", 0, 3)]),
        ("none", "allow", False, 5, [("missed", 0, 2), ("fired", 3, 3)]),
        ("latest", "skip", False, 30, [("missed", 0, 2), ("fired", 3, 3)]),
        ("latest", "skip", True, 30, [("overlap", 0, 3)]),
        ("all", "skip", False, 30, [("fired", 0, 0), ("overlap", 1, 3)]),
    ],
)
def test_policies_after_an_outage(timing, catch_up, overlap, busy, minutes, expected):
    now = T0 + 3 * HOUR + minutes * MINUTE
    decision = decide(timing, Policy(catch_up, overlap, 300), T0, now, busy=busy)
    assert outline(decision) == [
        (o, T0 + a * HOUR, T0 + b * HOUR, b - a + 1) for o, a, b in expected
    ]
    assert decision.next_run_at == T0 + 4 * HOUR


def test_an_interval_counts_from_the_epoch_without_drift():
    moment = datetime.fromtimestamp(1_800_000_003, UTC)
    assert Timing("", 7, "Asia/Kolkata").after(moment).timestamp() == 1_800_000_006
    assert Timing("", 1.1, "UTC").after(moment).timestamp() == 1_800_000_004.0


@pytest.mark.parametrize(
    ("timing", "step", "skipped"),
    [
        (Timing("", 1, "UTC"), SECOND, 365 * 86400 + 1 - MAX_AT_ONCE),
        (Timing("* * * * *", None, "Europe/Berlin"), MINUTE, None),
    ],
)
def test_a_year_off_catches_up_on_a_bounded_number_in_bounded_steps(timing, step, skipped):
    now = T0 + 365 * DAY
    decision = decide(timing, Policy("all", "allow", 300), T0, now, max_jobs=10)
    start = now - (MAX_AT_ONCE - 1) * step
    assert outline(decision) == [
        ("missed", T0, start - step, skipped),
        ("fired", start, start + 9 * step, 10),
    ]
    assert decision.next_run_at == start + 10 * step


@pytest.mark.parametrize("seed", range(30))
def test_every_occurrence_is_settled_exactly_once_however_workers_come_and_go(seed):
    draw = random.Random(seed)
    cron = draw.choice(["", "30 2 * * *", "*/20 * * * *", "0,30 1-3 * * *"])
    timing = Timing(cron, None if cron else draw.choice([700, 3600.5]), "Europe/Berlin")
    policy = Policy(draw.choice(["latest", "all", "none"]), draw.choice(["allow", "skip"]), 300)
    start = since = now = datetime(2027, *draw.choice([(3, 26), (10, 29)]), tzinfo=UTC)
    settled = []
    for _ in range(40):
        now += timedelta(seconds=draw.choice([1, 600, 5000, 40_000]) * draw.random())
        while since <= now:
            spans, since = decide(timing, policy, since, now, busy=draw.random() < 0.3, max_jobs=3)
            for span in spans:
                moments = list(timing.between(span.first, span.last))
                assert len(moments) == span.size
                settled += moments
    assert settled
    assert settled == list(timing.between(start, now))

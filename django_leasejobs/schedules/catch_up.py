"""Which occurrences get a job, and which are skipped. These are pure functions."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby, islice
from typing import NamedTuple

from .timing import TICK, Timing

#: The most occurrences that one schedule catches up on, and that one backfill covers.
MOST_AT_ONCE = 10_000


class Span(NamedTuple):
    """Consecutive occurrences with one outcome."""

    outcome: str
    timing: Timing
    first: datetime
    last: datetime
    size: int | None

    def holds(self, moment: datetime, timing: Timing) -> bool:
        """Whether this span covers `moment`, which is an occurrence of `timing`."""
        if not self.first <= moment <= self.last:
            return False
        if timing == self.timing or self.outcome == "forgotten":
            return True
        return self.timing.latest(moment) == moment

    def joined(self, following: "Span") -> "Span | None":
        """The two as one span, if nothing lies between them."""
        if (self.outcome, self.timing) != (following.outcome, following.timing):
            return None
        if self.outcome == "manual" or self.timing.after(self.last) != following.first:
            return None
        size = self.size + following.size if self.size and following.size else None
        return self._replace(last=following.last, size=size)


class Policy(NamedTuple):
    catch_up: str
    overlap: str
    late_after: float


class Decision(NamedTuple):
    # In order of time. Each occurrence in a "fired" span gets a job.
    spans: list[Span]
    next_run_at: datetime


def decide(
    timing: Timing,
    policy: Policy,
    since: datetime,
    now: datetime,
    *,
    busy: bool = False,
    taken: Sequence[Span] = (),
    room: int = MOST_AT_ONCE,
) -> Decision:
    """Settle the occurrences from `since` to `now`, with at most `room` jobs.

    `busy` says that an earlier job is unfinished, and `taken` has what already had a job.
    """
    first = _first_open(timing, since, taken)
    if first > now:
        return Decision([], first)
    last = first if timing.after(first) > now else timing.latest(now)
    if policy.overlap == "skip" and busy:
        return Decision(skipped("overlap", timing, first, last), timing.after(last))
    if policy.catch_up == "none" and (now - last).total_seconds() > policy.late_after:
        return Decision(skipped("missed", timing, first, last), timing.after(last))

    start = timing.start_of_last(MOST_AT_ONCE, first, last) if policy.catch_up == "all" else last
    chosen = list(islice(timing.between(start, last), 1 if policy.overlap == "skip" else room))
    spans = skipped("missed", timing, first, start - TICK) if start > first else []
    spans += untaken("fired", timing, chosen, taken)
    following = timing.after(chosen[-1])
    if policy.overlap == "skip" and following <= last:
        return Decision(spans + skipped("overlap", timing, following, last), timing.after(last))
    return Decision(spans, following)


def _first_open(timing: Timing, since: datetime, taken: Sequence[Span]) -> datetime:
    first = timing.after(since - TICK)
    for span in sorted(taken, key=lambda span: span.first):
        if span.timing == timing and span.holds(first, timing):
            first = timing.after(span.last)
    return first


def skipped(reason: str, timing: Timing, start: datetime, end: datetime) -> list[Span]:
    """The span of the occurrences from `start` to `end`, or nothing if there is none."""
    if (first := timing.after(start - TICK)) > end:
        return []
    last = timing.latest(end)
    return [Span(reason, timing, first, last, timing.how_many(first, last))]


def untaken(
    outcome: str, timing: Timing, consecutive: Iterable[datetime], taken: Sequence[Span]
) -> list[Span]:
    """The spans of those occurrences that never had a job."""
    waiting = sorted(taken, key=lambda span: span.first, reverse=True)
    begun: list[Span] = []

    def is_taken(moment: datetime) -> bool:
        while waiting and waiting[-1].first <= moment:
            begun.append(waiting.pop())
        begun[:] = [span for span in begun if span.last >= moment]
        return any(span.holds(moment, timing) for span in begun)

    runs = [list(run) for had_job, run in groupby(consecutive, is_taken) if not had_job]
    return [Span(outcome, timing, run[0], run[-1], len(run)) for run in runs]

"""Which occurrences get a job, and which are skipped. These are pure functions."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby, islice
from typing import NamedTuple

from .timing import TICK, Timing

#: The maximum number of occurrences in one catch-up or one backfill.
MAX_AT_ONCE = 10_000


class Span(NamedTuple):
    """Consecutive occurrences with one outcome."""

    outcome: str
    timing: Timing
    first: datetime
    last: datetime
    size: int | None

    def contains(self, moment: datetime, timing: Timing) -> bool:
        """Whether this span covers `moment`, which is an occurrence of `timing`."""
        if not self.first <= moment <= self.last:
            return False
        if timing == self.timing or self.outcome == "forgotten":
            return True
        return self.timing.latest(moment) == moment

    def merge(self, following: "Span") -> "Span | None":
        """Merge two spans that are adjacent and have the same outcome. Otherwise return None."""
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
    # Oldest first. Each occurrence in a "fired" span gets a job.
    spans: list[Span]
    next_run_at: datetime


def decide(
    timing: Timing,
    policy: Policy,
    since: datetime,
    now: datetime,
    *,
    busy: bool = False,
    with_jobs: Sequence[Span] = (),
    max_jobs: int = MAX_AT_ONCE,
) -> Decision:
    """Decide the outcome of the occurrences from `since` to `now`, firing at most `max_jobs`.

    `busy` means that an earlier job is unfinished. `with_jobs` are the spans that already had jobs.
    """
    first = _first_without_job(timing, since, with_jobs)
    if first > now:
        return Decision([], first)
    last = first if timing.after(first) > now else timing.latest(now)
    if policy.overlap == "skip" and busy:
        return Decision(skipped("overlap", timing, first, last), timing.after(last))
    if policy.catch_up == "none" and (now - last).total_seconds() > policy.late_after:
        return Decision(skipped("missed", timing, first, last), timing.after(last))

    start = timing.start_of_last(MAX_AT_ONCE, first, last) if policy.catch_up == "all" else last
    chosen = list(islice(timing.between(start, last), 1 if policy.overlap == "skip" else max_jobs))
    spans = skipped("missed", timing, first, start - TICK) if start > first else []
    spans += spans_without_jobs("fired", timing, chosen, with_jobs)
    following = timing.after(chosen[-1])
    if policy.overlap == "skip" and following <= last:
        return Decision(spans + skipped("overlap", timing, following, last), timing.after(last))
    return Decision(spans, following)


def _first_without_job(timing: Timing, since: datetime, with_jobs: Sequence[Span]) -> datetime:
    first = timing.after(since - TICK)
    for span in sorted(with_jobs, key=lambda span: span.first):
        if span.timing == timing and span.contains(first, timing):
            first = timing.after(span.last)
    return first


def skipped(reason: str, timing: Timing, start: datetime, end: datetime) -> list[Span]:
    """A list with the span of the occurrences from `start` to `end`, or [] if there are none."""
    if (first := timing.after(start - TICK)) > end:
        return []
    last = timing.latest(end)
    return [Span(reason, timing, first, last, timing.count_between(first, last))]


def spans_without_jobs(
    outcome: str, timing: Timing, consecutive: Iterable[datetime], with_jobs: Sequence[Span]
) -> list[Span]:
    """Group the occurrences that never had a job into spans with this outcome."""
    waiting = sorted(with_jobs, key=lambda span: span.first, reverse=True)
    begun: list[Span] = []

    def had_a_job(moment: datetime) -> bool:
        while waiting and waiting[-1].first <= moment:
            begun.append(waiting.pop())
        begun[:] = [span for span in begun if span.last >= moment]
        return any(span.contains(moment, timing) for span in begun)

    runs = [list(run) for had_job, run in groupby(consecutive, had_a_job) if not had_job]
    return [Span(outcome, timing, run[0], run[-1], len(run)) for run in runs]

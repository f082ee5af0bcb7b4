"""What an operator can do with a schedule."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from django_leasejobs.core import options
from django_leasejobs.core.selection import in_batches, select
from django_leasejobs.cron import get_zone
from django_leasejobs.db import clock, database
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Schedule
from django_leasejobs.store import notify
from django_leasejobs.store import schedules as store
from django_leasejobs.store.schedules import Locked

from . import create_jobs, history
from .catch_up import MAX_AT_ONCE, Span, skipped, spans_without_jobs
from .fire import describe_error
from .timing import Timing


def pause(schedules: Schedule | Iterable[Schedule]) -> int:
    """Stop firing until `resume`, even after a deploy. Return how many were newly paused."""
    db, count = database(), 0
    for ids in in_batches(select(schedules, Schedule)):
        with db.transaction():
            count += store.pause(db, ids)
    return count


def resume(schedules: Schedule | Iterable[Schedule]) -> int:
    """Fire again from now on, and record the paused time as skipped. Return how many resumed."""
    db, count = database(), 0
    for ids in in_batches(select(schedules, Schedule)):
        with db.transaction():
            rows, now = store.lock(db, ids, "paused_at IS NOT NULL"), clock()
            entries, resumed = [], []
            for row in rows:
                spans, following = _paused_span(row, now)
                entries += [history.Entry(row.id, span) for span in spans]
                resumed.append((row.id, following))
            history.write(db, entries)
            store.resume(db, resumed)
            notify.send(db, notify.POLL)
        count += len(rows)
    return count


def _paused_span(row: Locked, now: datetime) -> tuple[list[Span], datetime]:
    try:
        timing = Timing.of(row)
        return skipped("paused", timing, row.since, now), timing.after(now)
    except ValueError:  # Make it due now, so that a worker records its error.
        return [], now


def run_now(schedules: Schedule | Iterable[Schedule]) -> int:
    """Enqueue a job now for each schedule, even a paused one. Return how many.

    If any schedule is broken, this raises InvalidOption and enqueues nothing.
    """
    db, count = database(), 0
    with db.transaction():
        for ids in in_batches(select(schedules, Schedule)):
            rows, now = store.lock(db, ids), clock()
            plans = []
            for row in rows:
                with _as_invalid_option(row):
                    span = Span("manual", Timing.of(row), now, now, 1)
                    plans.append((create_jobs.template_for(db, row), [span]))
            create_jobs.create_and_record(db, plans)
            count += len(rows)
    return count


def backfill(schedule: Schedule, start: datetime, end: datetime) -> int:
    """Enqueue each past occurrence from `start` to `end`, inclusive, that never had a job.

    Return how many. A bad or too long range, or a broken schedule, raises InvalidOption.
    """
    db = database()
    with db.transaction():
        plan = plan_backfill(schedule, start, end)
        create_jobs.create_and_record(db, [(plan.template, plan.spans)])
    return plan.jobs


class BackfillPlan(NamedTuple):
    template: create_jobs.JobTemplate
    # The occurrences that never had a job, and the number of all past occurrences in the range.
    spans: list[Span]
    occurrences: int

    @property
    def jobs(self) -> int:
        return create_jobs.count_jobs(self.spans)


def plan_backfill(schedule: Schedule, start: datetime, end: datetime) -> BackfillPlan:
    """What `backfill` would add. This locks the schedule, so it needs an open transaction."""
    if not isinstance(schedule, Schedule):
        raise TypeError(f"Expected a Schedule, not a {type(schedule).__name__}.")
    start, end = options.instant(start, "start"), options.instant(end, "end")
    if start > end:
        raise InvalidOption("The start of a backfill must not be after its end.")
    db = database()
    if not (rows := store.lock(db, [schedule.pk])):
        raise InvalidOption(f"The schedule {schedule.name!r} is not in the database.")
    row, end = rows[0], min(end, clock())
    with _as_invalid_option(row):
        template, timing = create_jobs.template_for(db, row), Timing.of(row)
        moments = list(islice(timing.between(start, end), MAX_AT_ONCE + 1))
    with_jobs = history.spans_with_jobs(db, [(row.id, start)])[row.id]
    _check_range(moments, with_jobs, timing)
    spans = spans_without_jobs("backfilled", timing, moments, with_jobs)
    return BackfillPlan(template, spans, len(moments))


def _check_range(moments: list[datetime], with_jobs: list[Span], timing: Timing) -> None:
    def local(moment: datetime) -> str:
        return moment.astimezone(get_zone(timing.timezone)).isoformat(" ")

    if len(moments) > MAX_AT_ONCE:
        raise InvalidOption(
            f"One backfill covers at most {MAX_AT_ONCE:,} occurrences. "
            f"End this one at {local(moments[-2])}, and go on from there."
        )
    for span in with_jobs:
        if span.outcome == "forgotten" and any(span.contains(moment, timing) for moment in moments):
            raise InvalidOption(
                f"Which occurrences had a job from {local(span.first)} to {local(span.last)} "
                "is no longer on record. Choose a range outside that."
            )


def upcoming(schedule: Schedule, count: int = 5) -> list[datetime]:
    """The next occurrences in the schedule's time zone, even if it is paused or retired.

    The list is empty if the schedule's cron expression, interval or time zone is invalid.
    """
    options.whole_number(count, "count", 0, MAX_AT_ONCE)
    moments = [clock()]
    try:
        timing = Timing.of(schedule)
        for _ in range(count):
            moments.append(timing.after(moments[-1]))
    except OverflowError:  # The next one is after the year 9999.
        pass
    except ValueError:
        return []
    return [moment.astimezone(get_zone(timing.timezone)) for moment in moments[1:]]


@contextmanager
def _as_invalid_option(row: Locked) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        reason = describe_error(error)
        raise InvalidOption(f"The schedule {row.name!r} cannot fire: {reason}") from error

"""Fire one batch of due schedules. Jobs, history and `next_run_at` commit together."""

import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django_leasejobs.core.logs import logger
from django_leasejobs.db import Database, clock, database
from django_leasejobs.store import schedules as store
from django_leasejobs.store.schedules import Locked
from django_leasejobs.values.text import one_line

from . import create_jobs, history, validation
from .catch_up import Decision, Policy, Span, decide
from .create_jobs import JobTemplate
from .timing import Timing

# A batch ends at any of these limits, so that the worker can renew leases and claim in between.
_MAX_SCHEDULES = 500
_MAX_JOBS = 1000
_MAX_BYTES = 8 * 1024 * 1024
_MAX_SECONDS = 0.25
# A limit for each schedule, so that a long catch-up leaves room for the others.
_MAX_JOBS_PER_SCHEDULE = 500

# If this worker cannot fire a schedule, other workers get this many seconds to try.
_OTHERS_TRY_SECONDS = 1.0
_SHORTEST_RETRY, _LONGEST_RETRY = timedelta(seconds=2), timedelta(minutes=5)

# The time.monotonic() at which each (schedule id, occurrence) was left to other workers.
_left_at: dict[tuple[int, datetime], float] = {}


class _Decided(NamedTuple):
    template: JobTemplate
    spans: list[Span]
    next_run_at: datetime


def fire_due(now: datetime | None = None) -> int:
    """Process one batch of due schedules, and return how many. `now` overrides the clock."""
    db = database()
    now = now.astimezone(UTC) if now else clock()
    with store.transaction(db):
        if not (rows := store.lock_due(db, now, _MAX_SCHEDULES, _left_to_others())):
            return 0
        decided, failed = _plan(db, rows, now)
        create_jobs.create_and_record(db, [(each.template, each.spans) for each in decided])
        store.advance(db, [(each.template.schedule_id, each.next_run_at) for each in decided])
        broken = _failures_to_record(failed)
        store.defer(db, [(row.id, error, now + _retry_delay(row, now)) for row, error in broken])
    _log(decided, broken)
    return len(decided) + len(broken)


def _plan(
    db: Database, rows: list[Locked], now: datetime
) -> tuple[list[_Decided], list[tuple[Locked, str]]]:
    with_jobs = history.spans_with_jobs(db, [(row.id, row.since) for row in rows])
    busy = store.busy(db, [row.id for row in rows if row.overlap != "allow"])
    decided, failed = [], []
    jobs = size = 0
    deadline = time.monotonic() + _MAX_SECONDS
    for row in rows:
        try:
            template = create_jobs.template_for(db, row)
            decision = _decide(row, template.size, now, row.id in busy, with_jobs.get(row.id, []))
        except Exception as error:
            failed.append((row, describe_error(error)))
        else:
            decided.append(_Decided(template, decision.spans, decision.next_run_at))
            jobs += (count := create_jobs.count_jobs(decision.spans))
            size += count * template.size
        if jobs >= _MAX_JOBS or size >= _MAX_BYTES or time.monotonic() > deadline:
            break
    return decided, failed


def _decide(row: Locked, size: int, now: datetime, busy: bool, fired: list[Span]) -> Decision:
    policy = Policy(
        validation.one_of(validation.CATCH_UP, row.catch_up, "catch_up"),
        validation.one_of(validation.OVERLAP, row.overlap, "overlap"),
        row.late_after,
    )
    most = max(1, min(_MAX_JOBS_PER_SCHEDULE, _MAX_BYTES // size))
    return decide(Timing.of(row), policy, row.since, now, busy=busy, with_jobs=fired, max_jobs=most)


def describe_error(error: Exception) -> str:
    """Describe why a schedule cannot create a job, in one line that is safe to store."""
    kind = type(error).__name__
    try:
        text = str(error)
    except Exception:
        return kind
    return one_line(text if isinstance(error, ValueError) and text else f"{kind}: {text}", 1000)


def _left_to_others() -> list[int]:
    now = time.monotonic()
    for old in [left for left, at in _left_at.items() if now - at > 10 * _OTHERS_TRY_SECONDS]:
        del _left_at[old]
    return [schedule for (schedule, _), at in _left_at.items() if now - at < _OTHERS_TRY_SECONDS]


def _failures_to_record(failed: list[tuple[Locked, str]]) -> list[tuple[Locked, str]]:
    """Return the failures to record. A first failure is left for other workers to try.

    During a deploy, the cause may be that this worker runs different code.
    """
    if not failed or store.live_workers() < 2:
        return failed
    broken = []
    for row, error in failed:
        if _left_at.pop((row.id, row.since), None) is None:
            _left_at[row.id, row.since] = time.monotonic()
        else:
            broken.append((row, error))
    return broken


def _retry_delay(row: Locked, now: datetime) -> timedelta:
    return min(max(now - row.since, _SHORTEST_RETRY), _LONGEST_RETRY)


def _log(decided: list[_Decided], broken: list[tuple[Locked, str]]) -> None:
    for row, error in broken:
        if error != row.error:
            logger.error("The schedule %r cannot fire: %s", row.name, error)
    spans = ((each.template.schedule, span) for each in decided for span in each.spans)
    if missed := [(name, span) for name, span in spans if span.outcome == "missed"]:
        name, span = missed[0]
        others = f", and so did {len(missed) - 1} more" if missed[1:] else ""
        text = "The schedule %r skipped what it missed from %s to %s%s."
        logger.warning(text, name, span.first.isoformat(), span.last.isoformat(), others)

"""Firing one batch of due schedules. Jobs, records and the advance commit together."""

import logging
import time
from datetime import UTC, datetime, timedelta

from django_leasejobs.db import Database, clock, database
from django_leasejobs.store import schedules as store
from django_leasejobs.store.schedules import Locked
from django_leasejobs.values.text import one_line

from . import create_jobs, history, validation
from .catch_up import Decision, Policy, Span, decide
from .create_jobs import Call
from .timing import Timing

# A batch ends at any of these, and the worker renews and claims before the next.
_SCHEDULES = 500
_JOBS = 1000
_BYTES = 8 * 1024 * 1024
_SECONDS = 0.25
# One schedule's share, so that its catching up leaves room for others.
_JOBS_EACH = 500

# Seconds for which a schedule that this code cannot fire is left to workers with other code.
_COURTESY = 1.0
_SHORTEST_RETRY, _LONGEST_RETRY = timedelta(seconds=2), timedelta(minutes=5)

logger = logging.getLogger("django_leasejobs")
# For each schedule and occurrence that was left to others, when, on the monotonic clock.
_left_at: dict[tuple[int, datetime], float] = {}


def fire_due(now: datetime | None = None) -> int:
    """Deal with one batch of due schedules, and return how many. `now` stands for the present."""
    db = database()
    now = now.astimezone(UTC) if now else clock()
    with store.transaction(db):
        if not (rows := store.lock_due(db, now, _SCHEDULES, _leaving())):
            return 0
        decided, failed = _plan(db, rows, now)
        create_jobs.carry_out(db, [(call, decision.spans) for call, decision in decided])
        store.advance(db, [(call.schedule_id, decision.next_run_at) for call, decision in decided])
        broken = _not_left_to_others(failed)
        store.defer(db, [(row.id, error, now + _retry_in(row, now)) for row, error in broken])
    _log(decided, broken)
    return len(decided) + len(broken)


def _plan(
    db: Database, rows: list[Locked], now: datetime
) -> tuple[list[tuple[Call, Decision]], list[tuple[Locked, str]]]:
    taken = history.taken(db, [(row.id, row.since) for row in rows])
    busy = store.busy(db, [row.id for row in rows if row.overlap != "allow"])
    decided, failed = [], []
    jobs = size = 0
    deadline = time.monotonic() + _SECONDS
    for row in rows:
        try:
            call = create_jobs.call_of(db, row)
            decision = _decide(row, call, now, row.id in busy, taken.get(row.id, []))
        except Exception as error:
            failed.append((row, explain(error)))
        else:
            decided.append((call, decision))
            jobs += (count := create_jobs.jobs_in(decision.spans))
            size += count * call.size
        if jobs >= _JOBS or size >= _BYTES or time.monotonic() > deadline:
            break
    return decided, failed


def _decide(row: Locked, call: Call, now: datetime, busy: bool, taken: list[Span]) -> Decision:
    policy = Policy(
        validation.one_of(validation.CATCH_UP, row.catch_up, "catch_up"),
        validation.one_of(validation.OVERLAP, row.overlap, "overlap"),
        row.late_after,
    )
    room = max(1, min(_JOBS_EACH, _BYTES // call.size))
    return decide(Timing.of(row), policy, row.since, now, busy=busy, taken=taken, room=room)


def explain(error: Exception) -> str:
    """Why a schedule cannot make a job, as one line that can be stored."""
    kind = type(error).__name__
    try:
        text = str(error)
    except Exception:
        return kind
    return one_line(text if isinstance(error, ValueError) and text else f"{kind}: {text}", 1000)


def _leaving() -> list[int]:
    now = time.monotonic()
    for old in [left for left, at in _left_at.items() if now - at > 10 * _COURTESY]:
        del _left_at[old]
    return [schedule for (schedule, _), at in _left_at.items() if now - at < _COURTESY]


def _not_left_to_others(failed: list[tuple[Locked, str]]) -> list[tuple[Locked, str]]:
    """During a deploy, only this worker's code may be at fault. It steps aside once."""
    if not failed or store.live_workers() < 2:
        return failed
    broken = []
    for row, error in failed:
        if _left_at.pop((row.id, row.since), None) is None:
            _left_at[row.id, row.since] = time.monotonic()
        else:
            broken.append((row, error))
    return broken


def _retry_in(row: Locked, now: datetime) -> timedelta:
    return min(max(now - row.since, _SHORTEST_RETRY), _LONGEST_RETRY)


def _log(decided: list[tuple[Call, Decision]], broken: list[tuple[Locked, str]]) -> None:
    for row, error in broken:
        if error != row.error:
            logger.error("The schedule %r cannot fire: %s", row.name, error)
    missed = [
        (call.schedule, span)
        for call, decision in decided
        for span in decision.spans
        if span.outcome == "missed"
    ]
    if missed:
        name, span = missed[0]
        logger.warning(
            "The schedule %r skipped what it missed from %s to %s%s.",
            name,
            span.first.isoformat(),
            span.last.isoformat(),
            f", and {len(missed) - 1} more schedules skipped too" if missed[1:] else "",
        )

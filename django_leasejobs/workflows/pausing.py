"""Suspending the handler when a call cannot go on yet.

In async code, other branches may still have work. So the call that must wait is *parked*, and the
handler is suspended only when every branch is parked or has ended.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from asgiref.sync import sync_to_async

from django_leasejobs.core.running_job import Suspension
from django_leasejobs.store import waits
from django_leasejobs.store.outcomes import Retrying, Suspended
from django_leasejobs.store.steps import Identity

from .journal import Journal, Pause

# A result reaches the code that awaits it in a few turns of the loop: about two for each task.
_TURNS = 20


def unless_paused(journal: Journal, result: object) -> Any:
    if isinstance(result, Pause):
        journal.halt(result.outcome, result.error)
    return result


async def aunless_paused(journal: Journal, identity: Identity, work: Awaitable[object]) -> Any:
    """Await a call, which may only return its record."""
    try:
        result = await _as_busy(journal, _in_turn(journal, identity, work))
        return await _park(journal, result) if isinstance(result, Pause) else result
    except Suspension:
        if task := asyncio.current_task():  # Or asyncio logs that no one has awaited it.
            task.add_done_callback(lambda task: task.cancelled() or task.exception())
        raise


async def at_once(call: Callable[[], object]) -> object:
    return call()


async def _in_turn(journal: Journal, identity: Identity, work: Awaitable[object]) -> object:
    try:
        return await work
    finally:
        record, job = journal.records.get(identity), journal.job
        is_alone = job.on_loop_since and not job.side_work  # Only the shared loop counts tasks.
        if record and record.is_final and not is_alone:
            await journal.turns.wait(record.position)


async def _park(journal: Journal, pause: Pause) -> NoReturn:
    journal.parked.append(pause)
    try:
        while not (await _is_quiet(journal) and await _can_be_woken(journal)):
            await journal.idle.wait()
        outcome, error, _ = earliest(journal.parked)
        journal.halt(outcome, error)
    finally:
        journal.parked[:] = [other for other in journal.parked if other is not pause]


async def _as_busy(journal: Journal, work: Awaitable[object]) -> object:
    if not journal.busy:
        journal.idle = asyncio.Event()
    journal.busy += 1
    try:
        return await work
    finally:
        journal.busy -= 1
        if not journal.busy:
            journal.idle.set()


async def _is_quiet(journal: Journal) -> bool:
    """Give the other branches their turns. Return whether none of them made a call."""
    before = journal.idle, len(journal.places.seen)
    for turn in range(1, 3 * _TURNS):
        journal.check_going_on()
        if journal.busy:
            return False
        # A job's sync calls are made in order. So these two wait for one that a branch is in, and
        # for the one that it makes next.
        await (asyncio.sleep(0) if turn % _TURNS else sync_to_async(bool)())
    return not journal.busy and before == (journal.idle, len(journal.places.seen))


async def _can_be_woken(journal: Journal) -> bool:
    """A job that is `waiting` has no time to run at, so its sleeps need rows that wake it."""
    sleeps = {pause.sleep for pause in journal.parked if pause.sleep} - journal.sleeps_with_rows
    if not (sleeps and _waits(journal.parked)):
        return True
    for sleep in sleeps:
        await _as_busy(journal, sync_to_async(journal.commit)(waits.begin, journal.entry(sleep)))
        journal.sleeps_with_rows.add(sleep)
    return False


def earliest(pauses: Sequence[Pause]) -> Pause:
    """The one pause that serves all of these. A failure comes first, since it has to be stored."""
    soonest = min(pauses, key=_delay)
    for pause in pauses:
        if isinstance(pause.outcome, Retrying):
            return pause._replace(outcome=replace(pause.outcome, delay=_delay(soonest)))
    return max(pauses, key=_delay) if _delay(soonest) and _waits(pauses) else soonest


def _waits(pauses: Sequence[Pause]) -> bool:
    return any(isinstance(pause.outcome, Suspended) and pause.outcome.waits for pause in pauses)


def _delay(pause: Pause) -> float:
    return math.inf if _waits([pause]) else pause.outcome.delay

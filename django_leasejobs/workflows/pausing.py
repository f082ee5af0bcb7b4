"""Suspending the handler when a call cannot go on yet.

In async code, other branches may still have work. So the call that must wait is *parked*, and the
handler is suspended only when every branch is parked or has ended.
"""

import asyncio
import math
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from asgiref.sync import sync_to_async

from django_leasejobs.store import waits
from django_leasejobs.store.outcomes import Retrying, Suspended

from .journal import Journal, Pause

# A result reaches the code that awaits it in a few turns of the loop: about two for each task.
_TURNS = 20


def unless_paused(journal: Journal, result: object) -> Any:
    if isinstance(result, Pause):
        journal.halt(result.outcome, result.error)
    return result


async def aunless_paused(journal: Journal, work: Awaitable[object]) -> Any:
    if not journal.busy:
        journal.idle = asyncio.Event()
    journal.busy += 1
    try:
        result = await work
    finally:
        journal.busy -= 1
        if not journal.busy:
            journal.idle.set()
    if not isinstance(result, Pause):
        return result
    journal.parked.append(result)
    try:
        while not (journal.halted or await _is_quiet(journal)):
            await journal.idle.wait()
        await _suspend(journal)
    finally:
        journal.parked[:] = [pause for pause in journal.parked if pause is not result]


async def _is_quiet(journal: Journal) -> bool:
    """Give the other branches their turns. Return whether none of them made a call."""
    before = journal.idle, len(journal.places.seen)
    for turn in range(2 * _TURNS):
        if journal.busy or journal.halted:
            return False
        # A branch may be in a sync call, and the job's sync calls are made in order.
        await (sync_to_async(bool)() if turn == _TURNS else asyncio.sleep(0))
    return not journal.busy and before == (journal.idle, len(journal.places.seen))


async def _suspend(journal: Journal) -> NoReturn:
    journal.check_going_on()
    outcome, error, _ = earliest(parked := list(journal.parked))
    sleeps = [pause.sleep for pause in parked if pause.sleep]
    if sleeps and isinstance(outcome, Suspended) and outcome.waits:
        # A job that is `waiting` has no time to run at, so its sleeps need rows that wake it.
        # Until they have them, it only sleeps.
        journal.halted = earliest([pause for pause in parked if pause.sleep])[:2]
        for sleep in sleeps:
            await sync_to_async(journal.commit)(waits.begin, journal.entry(sleep))
        journal.halted = outcome, error
    journal.halt(outcome, error)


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

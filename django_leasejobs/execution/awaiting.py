"""Awaiting an async handler: a request to stop cancels it, and its tasks end with it."""

import asyncio
import os
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from asgiref.sync import SyncToAsync, async_to_sync

from django_leasejobs.core.running_job import RunningJob

from . import event_loop

# What the handler returned, and what it raised.
Ending = tuple[object, BaseException | None]


def await_from_thread(job: RunningJob, awaitable: Awaitable[object]) -> object:
    """Wait for the handler here. Its ORM calls come back to this thread, and its transaction."""
    if job.own_loop:
        value, error = async_to_sync(await_handler, force_new_loop=True)(job, awaitable)
    else:
        value, error = _await_on_shared_loop(job, awaitable)
    if error is not None:
        raise error
    return value


def as_sync(job: RunningJob, function: Callable[..., Awaitable[object]]) -> Callable[..., object]:
    """`async_to_sync` on the job's loop, also in an attempt that does not call its handler."""
    if job.task:
        return async_to_sync(function)
    return lambda *args, **kwargs: await_from_thread(job, function(*args, **kwargs))


def _await_on_shared_loop(job: RunningJob, awaitable: Awaitable[object]) -> Ending:
    # This is where asgiref looks for the loop that a thread works for.
    place = vars(SyncToAsync.threadlocal)
    before = dict(place)
    callers = before.get("main_event_loop")  # An async test that calls drain() keeps its loop.
    if not (callers and callers.is_running()):
        shared = event_loop.shared()
        place.update(main_event_loop=shared.loop, main_event_loop_pid=shared.pid, task_context=None)
        job.on_loop_since = job.on_loop_since or time.monotonic()
    try:
        return async_to_sync(await_handler)(job, awaitable)
    finally:
        place.clear()
        place.update(before)


async def await_handler(job: RunningJob, awaitable: Awaitable[object]) -> Ending:
    """The error is returned, since SystemExit would tear the loop down."""
    task, shared, pid = asyncio.current_task(), event_loop.if_started(), os.getpid()
    assert task is not None
    owners = shared.owners if shared and job.on_loop_since else {}
    owners[task] = job
    job.task, job.loop_thread = task, threading.get_ident()
    job.cancel_task = partial(_cancel_from_any_thread, job)
    if job.stop_reason:
        job.cancel_task()
    ending: Ending
    try:
        ending = await awaitable, None
    except BaseException as error:
        ending = None, error
    if os.getpid() != pid:  # A forked child must not run the other jobs of the loop.
        exit_forked_child(ending[1])
    job.task = None
    if job.workflow:
        job.workflow.note_tasks()
    while job.side_work:
        await _end_side_work(job)
    job.cancel_task = None
    del owners[task]
    return ending


def _cancel_from_any_thread(job: RunningJob) -> None:
    if task := job.task:
        with suppress(RuntimeError):  # A loop of its own has just closed.
            task.get_loop().call_soon_threadsafe(_cancel, job)


def _cancel(job: RunningJob) -> None:
    if job.task and not job.stop_noticed:
        job.stop_noticed = True
        job.task.cancel()


async def _end_side_work(job: RunningJob) -> None:
    """As `asyncio.run` does: cancel the tasks that are left, and wait for them and for threads."""
    left = list(job.side_work or ())
    for work in left:
        work.cancel()
    with suppress(asyncio.CancelledError):
        await asyncio.gather(*map(asyncio.wrap_future, left), return_exceptions=True)
        await asyncio.sleep(0)  # Each takes itself out of `side_work` in a callback.


def exit_forked_child(error: BaseException | None) -> None:
    status = error.code if isinstance(error, SystemExit) else error
    os._exit(status if isinstance(status, int) else status is not None)


def was_held_up(job: RunningJob) -> bool:
    """Whether the job is past its timeout only because another has blocked their loop."""
    if not (job.on_loop_since and (shared := event_loop.if_started())):
        return False
    lost = shared.blocks.seconds_lost(job.claim, job.on_loop_since)
    return lost > 0 and time.monotonic() - job.on_loop_since - lost < (job.options.timeout or 0)

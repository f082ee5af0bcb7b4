"""The coroutine that an async step or wait returns. It must be awaited, and on a loop that fits."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from asgiref.sync import AsyncToSync

from django_leasejobs.core.running_job import RunningJob

from .journal import Journal


def to_await(
    journal: Journal, label: str, run: Callable[[], Awaitable[Any]]
) -> Coroutine[Any, Any, Any]:
    async def awaited() -> Any:
        journal.unawaited.remove(number)
        if not _reaches_the_jobs_thread(journal.job):
            journal.refuse(
                f"{label} runs on an event loop that is not the job's, as under asyncio.run(), so "
                "its record would miss the job's database connection. Call it through "
                "async_to_sync, or make the handler an `async def`."
            )
        return await run()

    number = journal.unawaited.add(label, coroutine := awaited())
    return coroutine


def _reaches_the_jobs_thread(job: RunningJob) -> bool:
    """Whether `sync_to_async` on this loop calls the thread that has the job's connection."""
    if job.task and job.task.get_loop() is asyncio.get_running_loop():
        return True
    # `async_to_sync` leaves its thread waiting for such calls. `asyncio.run` blocks it.
    waiting = getattr(AsyncToSync.executors, "current", None)
    return waiting is not None and waiting._work_thread is not threading.current_thread()

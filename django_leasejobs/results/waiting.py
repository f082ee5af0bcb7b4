"""Look at a job until it has ended: when a notification comes, and otherwise by polling."""

import asyncio
import math
import threading
import time
from contextlib import suppress
from typing import Any

from asgiref.sync import sync_to_async
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from django_leasejobs import conf
from django_leasejobs.core.running_job import running
from django_leasejobs.db.connections import in_transaction
from django_leasejobs.exceptions import JobFailed
from django_leasejobs.models import Job
from django_leasejobs.store import results as store
from django_leasejobs.values import payloads
from django_leasejobs.values.durations import Duration, describe, to_seconds
from django_leasejobs.values.states import FINISHED

from .listener import listener

_SHORTEST_PAUSE = 0.01


def get_result(job_id: int, timeout: Duration | None) -> Any:
    wait, woken = _Wait(job_id, timeout), threading.Event()
    with listener.waking(job_id, woken.set):
        while (pause := wait.look()) is not None:
            woken.wait(pause)
            woken.clear()
    return wait.result


async def aget_result(job_id: int, timeout: Duration | None) -> Any:
    wait, woken, loop = _Wait(job_id, timeout), asyncio.Event(), asyncio.get_running_loop()

    def wake() -> None:
        with suppress(RuntimeError):  # The loop was closed with this task still in it.
            loop.call_soon_threadsafe(woken.set)

    with listener.waking(job_id, wake):
        while (pause := await sync_to_async(wait.look)()) is not None:
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), pause)
            woken.clear()
    return wait.result


class _Wait:
    def __init__(self, job_id: int, timeout: Duration | None) -> None:
        if running.get() is not None:
            raise RuntimeError(
                "get_result() cannot be called inside a job, which could hold the very thread that "
                "the other job needs. Put that job in a batch, and read results() in its callback."
            )
        self.result: Any = None
        self._job_id, self._began = job_id, time.monotonic()
        self._timeout = math.inf if timeout is None else to_seconds(timeout, "get_result's timeout")
        self._announced = False  # Whether the job's end will be announced.

    def look(self) -> float | None:
        """Return the seconds until the next look, or None once `result` is set."""
        _refuse_transactions()
        in_test = connections[conf.alias()].in_atomic_block  # Only a TestCase's can be open now.
        if listener.listening and not self._announced and not in_test:
            # This comes before the read, so an end is either read or announced.
            self._announced = store.add_waiter(self._job_id)
        if (job := store.of_job(self._job_id)) is None:
            raise Job.DoesNotExist(
                f"There is no job #{self._job_id}. It was pruned, or its enqueue was rolled back."
            )
        subject = f"{job.name} #{job.id} is {job.state}"
        if job.state == "done":
            self.result = None if job.result is None else payloads.decode(job.result)
            return None
        if job.state in FINISHED:
            text = f"{subject}: {job.error}" if job.error else f"{subject}."
            raise JobFailed(text, job.id, job.state, job.error or "")
        if in_test and self._timeout:
            raise RuntimeError(
                f"{subject}, and no worker can see into a test's transaction. "
                "Call django_leasejobs.testing.drain() before get_result()."
            )
        if (waited := time.monotonic() - self._began) >= self._timeout:
            raise TimeoutError(
                f"{subject} after {describe(self._timeout)} of waiting. It was not cancelled."
            )
        listener.start()
        pause = conf.config().poll
        if not (self._announced and listener.listening):
            pause = min(max(waited / 4, _SHORTEST_PAUSE), pause / 2)
        return min(pause, self._timeout - waited)


def _refuse_transactions() -> None:
    """Raise if a transaction is open, unless it is a TestCase's own."""
    connections[conf.alias()].ensure_connection()
    for connection in connections.all(initialized_only=True):
        if _is_open(connection) and not _belongs_to_test_case(connection):
            raise RuntimeError(
                "get_result() cannot be called in a transaction, and one is open on "
                f"{connection.alias!r}. A job that was enqueued in it cannot start, and any job "
                "may need its locks. Wait after the commit. Under ATOMIC_REQUESTS, put "
                "@transaction.non_atomic_requests on the view."
            )


def _is_open(connection: BaseDatabaseWrapper) -> bool:
    connected = connection.connection is not None
    return connected and (not connection.autocommit or in_transaction(connection))


def _belongs_to_test_case(connection: BaseDatabaseWrapper) -> bool:
    """Django marks the blocks of a TestCase, so that `atomic(durable=True)` can overlook them."""
    blocks = connection.atomic_blocks
    return bool(blocks) and all(getattr(block, "_from_testcase", False) for block in blocks)

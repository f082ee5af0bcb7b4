"""The one event loop of a process that runs jobs. It has a thread, and starts on first use.

It notes whose each task is, and each call in its default executor, so that none outlasts its job.
"""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from django_leasejobs.core.running_job import RunningJob, running

from .loop_blocks import LoopBlocks

# For `asyncio.to_thread` and the like. A runner adds its --concurrency.
EXECUTOR_THREADS = 32


class SharedLoop:
    def __init__(self, executor_threads: int) -> None:
        maker = import_module("uvloop") if find_spec("uvloop") else asyncio
        self.loop: asyncio.AbstractEventLoop = maker.new_event_loop()
        self.loop.set_task_factory(self._create_task)
        self.loop.set_default_executor(_FreshThreads(executor_threads, "leasejobs-executor"))
        self.pid = os.getpid()
        self.owners: dict[asyncio.Task[Any], RunningJob] = {}
        run = contextvars.Context().run
        self.thread = threading.Thread(
            target=run, args=[self._run], name="leasejobs-loop", daemon=True
        )
        self.blocks = LoopBlocks(self.loop, self.thread, self.owners)
        try:
            self.thread.start()
        except RuntimeError:
            self.loop.close()
            raise

    def _run(self) -> None:
        asyncio.set_event_loop(self.loop)
        while not self.loop.is_closed():
            # A handler may stop the loop, and one of its tasks may exit. The others must go on.
            with suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()

    def _create_task(
        self, loop: asyncio.AbstractEventLoop, coroutine: Any, /, **options: Any
    ) -> asyncio.Task[Any]:
        if options.get("eager_start") is None:  # Some loops pass it to a Python that lacks it.
            options.pop("eager_start", None)
        task = asyncio.Task(coroutine, loop=loop, **options)
        context = options.get("context")
        job = running.get() if context is None else context.get(running)
        if job and job.cancel_task:
            self.owners[task] = job
            task.add_done_callback(self.owners.pop)
            _adopt(job, task)
        return task


class _FreshThreads(ThreadPoolExecutor):
    """Each call gets a new thread, so its thread-local values and connections end with it."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future = super().submit(_call_on_new_thread, fn, args, kwargs)
        if (job := running.get()) and job.cancel_task:
            _adopt(job, future)
        return future


def _call_on_new_thread(fn: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    with ThreadPoolExecutor(1, "leasejobs-call") as thread:
        return thread.submit(fn, *args, **kwargs).result()


def _adopt(job: RunningJob, work: asyncio.Task[Any] | Future[Any]) -> None:
    if job.side_work is None:
        job.side_work = set()
    job.side_work.add(work)
    work.add_done_callback(job.side_work.discard)


class _Process:
    def __init__(self) -> None:
        self.executor_threads = EXECUTOR_THREADS
        self.loop: SharedLoop | None = None
        self.starting = threading.Lock()


_process = _Process()
if hasattr(os, "register_at_fork"):  # A forked child does not inherit the loop's thread.
    os.register_at_fork(after_in_child=lambda: _Process.__init__(_process))


def add_executor_threads(count: int) -> None:
    """Call it before the loop's first use."""
    _process.executor_threads += count


def shared() -> SharedLoop:
    with _process.starting:
        _process.loop = _process.loop or SharedLoop(_process.executor_threads)
        return _process.loop


def if_started() -> SharedLoop | None:
    return _process.loop

"""An async job that holds no thread: its way from its beginning, over the loop, to its end."""

import asyncio
import contextvars
import inspect
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, NamedTuple

from asgiref.sync import SyncToAsync, ThreadSensitiveContext, _restore_context

from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.execution.awaiting import Ending, await_handler
from django_leasejobs.execution.run_job import OnOutcome
from django_leasejobs.execution.split_attempt import SplitAttempt, begins_quietly, ends_quietly
from django_leasejobs.store.outcomes import Outcome

from .shared_threads import Borrower, SharedThreads

_current: contextvars.ContextVar["LoopJob"] = contextvars.ContextVar("leasejobs_loop_job")


class RunnerParts(NamedTuple):
    """What the jobs on a runner's loop share."""

    loop: asyncio.AbstractEventLoop
    threads: SharedThreads
    # Each job's context begins as a copy of this one, which is from `base_context`.
    context: contextvars.Context
    report_early: OnOutcome
    finished: Callable[[RunningJob, Outcome], None]


class LoopJob:
    """Only one thread at a time is in its context: each part starts the next once it has left."""

    __slots__ = ("_around", "_attempt", "_borrower", "_context", "_ended", "_job", "_outcome")

    def __init__(self, job: RunningJob, handler: HandlerSpec, around: RunnerParts) -> None:
        self._job, self._around, self._context = job, around, around.context.copy()
        self._attempt = SplitAttempt(job, handler, around.report_early)
        self._borrower: Borrower | None = None
        self._ended = False
        self._context.run(_current.set, self)
        job.on_loop_since = time.monotonic()
        if begins_quietly(job, handler):
            self._await(self._context.run(self._attempt.begin))
        else:
            self._on_thread(self._begin_on_thread)

    def _begin_on_thread(self) -> None:
        begun = self._context.run(self._attempt.begin)
        self._around.loop.call_soon_threadsafe(self._await, begun)

    def _await(self, begun: Ending | Outcome) -> None:
        if not isinstance(begun, tuple):
            self._outcome, self._ended = begun, True
            self._on_thread(_nothing, self._finish)
        elif inspect.isawaitable(awaitable := begun[0]):
            if self._borrower:
                self._context.run(_move_here)
            coroutine = await_handler(self._job, awaitable)
            task = asyncio.Task(coroutine, loop=self._around.loop, context=self._context)
            task.add_done_callback(self._awaited, context=self._around.context)
        else:
            self._end(begun)

    def _awaited(self, task: asyncio.Task[Ending]) -> None:
        # It is cancelled only if a handler has cancelled every task, before this one began.
        self._end((None, asyncio.CancelledError()) if task.cancelled() else task.result())

    def _end(self, ending: Ending) -> None:
        self._ended = True
        if self._borrower is None and ends_quietly(self._job, ending):
            self._outcome = self._context.run(self._attempt.end, ending)
            self._finish()
        else:
            self._on_thread(partial(self._end_on_thread, ending), self._finish)

    def _end_on_thread(self, ending: Ending) -> None:
        self._context.run(_move_here)
        self._outcome = self._context.run(self._attempt.end, ending)

    def _finish(self) -> None:
        self._around.finished(self._job, self._outcome)
        del self._context, self._attempt, self._borrower  # Breaks the cycle through `_current`.

    def _on_thread(self, work: Callable[[], None], then: Callable[[], None] | None = None) -> None:
        self._borrower = self._borrower or Borrower(self._job.claim)
        self._around.threads.submit(self._borrower, work, then)

    def call(self, work: Callable[[], None]) -> None:
        if self._ended:  # A callback has outlived the job.
            self._around.threads.submit(Borrower(self._job.claim), work, _nothing)
        else:
            self._on_thread(work)


class _JobsThreads(Executor):
    """Where `sync_to_async` sends the calls of a job on the loop."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        _current.get().call(partial(_resolve, future, partial(fn, *args, **kwargs)))
        return future


def _resolve(future: Future[Any], call: Callable[[], object]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)


def base_context() -> contextvars.Context:
    context, key = contextvars.Context(), ThreadSensitiveContext()
    SyncToAsync.context_to_thread_executor[key] = _JobsThreads()
    context.run(SyncToAsync.thread_sensitive_context.set, key)
    return context


def _move_here() -> None:
    """The values of an asgiref `Local`, such as the language, belong to one thread at a time."""
    _restore_context(contextvars.copy_context())


def _nothing() -> None:
    pass

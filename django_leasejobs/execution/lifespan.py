"""Calling the hooks for a runner's start and end."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable
from contextlib import suppress

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.db import connections

from django_leasejobs.core import logs, runner_hooks
from django_leasejobs.core.runner_hooks import Hook

from . import event_loop

# A runner that has not exited this long after its last job is killed.
END_WITHIN = 5.0


class Lifespan:
    def __init__(self, *, in_tests: bool = False) -> None:
        self._in_tests = in_tests
        self._started: list[Hook] = []
        self._starting = threading.Lock()

    def start(self) -> None:
        """Call the start hooks that have not run yet. A later import may bring more of them."""
        with self._starting:
            for hook in runner_hooks.at_start:
                if hook not in self._started:
                    self._call(hook, timeout=None)
                    self._started.append(hook)

    def end(self) -> None:
        for hook in reversed(runner_hooks.at_end):
            try:
                self._call(hook, timeout=END_WITHIN)
            except BaseException:
                logs.logger.exception("The hook %s has failed at the runner's end.", hook.name)

    def _call(self, hook: Hook, timeout: float | None) -> None:
        if self._in_tests and not hook.in_tests:
            return
        context = contextvars.Context()
        if inspect.isawaitable(value := context.run(hook.func)):
            loop = event_loop.shared().loop
            done = context.run(asyncio.run_coroutine_threadsafe, _await_hook(value), loop)
            if error := done.result(timeout):
                raise error


async def _await_hook(hook: Awaitable[object]) -> BaseException | None:
    """Its ORM calls get a thread that ends with it."""
    async with ThreadSensitiveContext():
        try:
            await hook
        except BaseException as error:  # Returned, since the loop would swallow SystemExit.
            return error
        finally:
            with suppress(RuntimeError):  # Python is exiting, and starts no more threads.
                await sync_to_async(connections.close_all)()
    return None

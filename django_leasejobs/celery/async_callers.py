"""Celery's calls block, and projects make them in async code too, where Django refuses a query."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import wraps
from typing import ParamSpec, TypeVar

from django.db import connections

P = ParamSpec("P")
R = TypeVar("R")


def allow_on_loop(func: Callable[P, R]) -> Callable[P, R]:
    """On an event loop, wait while another thread makes the call, with a connection of its own."""

    def call_and_close(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return func(*args, **kwargs)
        finally:
            connections.close_all()

    @wraps(func)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if asyncio._get_running_loop() is None:
            return func(*args, **kwargs)
        with ThreadPoolExecutor(1) as thread:
            context = copy_context()
            return thread.submit(lambda: context.run(call_and_close, *args, **kwargs)).result()

    return call

"""Entering the `around` of each of the project's middleware."""

from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import Any

from django.db import connections

from django_leasejobs.core import middleware
from django_leasejobs.core.current_job import current_job
from django_leasejobs.core.running_job import RunningJob


def enter_all(job: RunningJob, stack: ExitStack) -> bool:
    """Enter each `around`. Return whether they have opened a transaction, which may yet fail."""
    before = _open_transactions()
    for entry in middleware.installed():
        if entry.around:
            manager = entry.around(current_job(), job.captured.get(entry.path))
            if not isinstance(manager, AbstractContextManager):
                raise TypeError(f"{entry.path}: around() must return a context manager.")
            manager.__enter__()
            stack.push(partial(_leave, manager))
    return _open_transactions() > before


def _leave(manager: AbstractContextManager[object], *error: Any) -> None:
    """Ignore what `__exit__` returns, so that no middleware can hide an error from the others."""
    manager.__exit__(*error)


def _open_transactions() -> int:
    return sum(len(each.atomic_blocks) for each in connections.all(initialized_only=True))

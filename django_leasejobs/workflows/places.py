"""Telling one call from another, in the same way on every replay.

A call is known by its name and a count. That fails in a *branch*, which is a task other than the
handler's own, since branches overtake each other. There a step or a gather is known by its
arguments, and a sleep by the call that its branch made before it.
"""

import asyncio
import hashlib
import itertools
from collections import defaultdict
from contextvars import ContextVar
from typing import NamedTuple

from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.store.steps import Identity
from django_leasejobs.values.step_labels import BRANCH


class Caller(NamedTuple):
    task: object
    in_branch: bool

    def may_have_caught(self, raised_in: "Caller") -> bool:
        return not self.in_branch or self.task is raised_in.task


_NO_TASK = Caller(None, False)
# The latest call in this context, and the task that made it.
_previous: ContextVar[tuple[object, Identity | None]] = ContextVar("previous", default=(None, None))


def caller(job: RunningJob) -> Caller:
    if asyncio._get_running_loop() is None:
        return _NO_TASK
    task = asyncio.current_task()
    return Caller(task, job.task is not None and task is not job.task)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def key_after_previous_call() -> str:
    identity = _previous.get()[1]
    return BRANCH + digest(identity and identity.label)


class Places:
    def __init__(self) -> None:
        self.seen: set[Identity] = set()
        self._counts: dict[tuple[str, str, str], itertools.count[int]] = defaultdict(
            lambda: itertools.count(1)
        )
        self._branches: dict[tuple[str, str], object] = {}

    def count(self, kind: str, name: str, key: str) -> int:
        return next(self._counts[kind, name, key])

    def visit(self, identity: Identity) -> None:
        self.seen.add(identity)
        if asyncio._get_running_loop():
            _previous.set((asyncio.current_task(), identity))

    def key_in_branch(self, by: Caller, name: str, *arguments: object) -> str | None:
        """None if another branch makes the same call, so that the two might swap their records.

        Branches begin in the order in which they were made, so their first calls cannot swap.
        """
        key = BRANCH + digest(*arguments)
        is_shared = self._branches.setdefault((name, key), by.task) is not by.task
        return None if is_shared and _previous.get()[0] is by.task else key

"""Whose fault it is when a job runs out of connections, descriptors or threads.

It is the worker's, which takes fewer and fewer jobs until the shortage ends. Only when the worker
is down to one job at a time can that job be found to be the cause.
"""

import os
import threading
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.db import session_watch
from django_leasejobs.worker import protocol

from .cleanup import ThreadCleaner
from .crew import Crew
from .shortage_errors import Resource, descriptors_open, lacking, most_descriptors

# "leak": earlier jobs have kept so much that only a new runner has room.
Cause = Literal["worker", "job", "leak"]

# A released job goes to the back of its queue. After every so many tries it waits, so that it
# cannot hold up the jobs with a lower priority.
_AT_ONCE, _TRIES_IN_A_ROW, _WAIT = 0.001, 8, 10.0
# How often a job may need more connections than other programs have left it.
_PATIENCE = 100
# Libraries keep a few threads in the background, which is no leak.
_BACKGROUND_THREADS = 4
_MAX_REMEMBERED = 10_000


class Usage(NamedTuple):
    """What the process holds, beyond what it began with."""

    own_connections: int
    other_connections: int
    connections_opened: int
    descriptors: int
    threads: int


class Shortages:
    def __init__(self, crew: Crew, send: Callable[[protocol.Message], None]) -> None:
        self._crew, self._send, self._pid = crew, send, os.getpid()
        self._descriptors, self._threads = descriptors_open(), threading.active_count()
        self._connection_limit: int | None = None
        # Not None while the worker runs one job at a time, and a new object each time.
        self._alone: object = None
        # For each job's id: the shortages that it has met, and those in which it took its part.
        self._met: Counter[int] = Counter()
        self._took_part: Counter[int] = Counter()

    def set_limits(self, connection_limit: int | None, *, alone: bool) -> None:
        self._connection_limit, self._alone = connection_limit, object() if alone else None

    def checker(
        self, cleaner: ThreadCleaner | None, began: float
    ) -> Callable[[RunningJob, BaseException], float | None]:
        """The `check_shortage` of a job that is about to start. One on the loop has no cleaner."""
        before = self._usage(cleaner) if (alone := self._alone) and cleaner else None
        return partial(self._check, cleaner, began, alone, before)

    def _check(
        self,
        cleaner: ThreadCleaner | None,
        began: float,
        alone: object,
        before: Usage | None,
        job: RunningJob,
        error: BaseException,
    ) -> float | None:
        if os.getpid() != self._pid or (lacks := lacking(error)) is None:
            return None
        job_id, cause = job.claim.id, "worker"
        if before and cleaner and alone is self._alone:
            cause = self._cause(job_id, lacks, before, self._usage(cleaner))
        if cause == "job":
            job.caused_shortage = True
            return None
        if cause == "leak":
            self._send((protocol.FULL, f"has run out of {lacks}"))
        if len(self._met) > _MAX_REMEMBERED:
            self._met.clear()
            self._took_part.clear()
        self._met[job_id] += 1
        self._send((protocol.SHORT, lacks, began, self._met[job_id] > 2))
        return _AT_ONCE if self._met[job_id] % _TRIES_IN_A_ROW else _WAIT

    def _usage(self, cleaner: ThreadCleaner) -> Usage:
        own = cleaner.connections_open()
        return Usage(
            own_connections=own,
            other_connections=session_watch.connections_open() - own,
            connections_opened=session_watch.connections_opened(),
            descriptors=descriptors_open() - self._descriptors,
            threads=threading.active_count() - len(self._crew.cleaners) - self._threads,
        )

    def _cause(self, job_id: int, lacks: Resource, before: Usage, after: Usage) -> Cause:
        """Judge a job that ran alone. Other programs use the same connections and threads."""
        if lacks == "file descriptors":
            room = most_descriptors() - self._descriptors
            return "leak" if before.descriptors > room / 2 else "job"
        if lacks == "threads":
            kept = after.threads - before.threads
            took = kept > 0 or _can_start_thread()
            leaked = before.threads > max(kept, _BACKGROUND_THREADS)
            patience = 0 if kept > _BACKGROUND_THREADS else 1
        else:
            opened = after.connections_opened - before.connections_opened
            extra = opened - max(after.own_connections - before.own_connections, 0)
            took, leaked = extra > 0, before.other_connections > extra
            # The coordinator has two. Did the job take over half of the rest?
            took_most = 2 * (extra + after.own_connections) > (self._connection_limit or 0) - 2
            kept = after.other_connections - before.other_connections
            patience = _PATIENCE if not took_most else 0 if kept > 1 else 1
        if leaked:
            return "leak"
        # Once may be chance: what an earlier job has closed takes a moment to come free.
        self._took_part[job_id] += took
        return "job" if took and self._took_part[job_id] > patience else "worker"


def _can_start_thread() -> bool:
    try:
        (thread := threading.Thread()).start()
    except RuntimeError:
        return False
    thread.join()
    return True

"""`current_job()`: what a handler can know and say about the job that it is running."""

import uuid
from datetime import datetime, timedelta, timezone
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from asgiref.sync import sync_to_async
from django.db import connections

from django_leasejobs import conf
from django_leasejobs.db import from_epoch
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.values import payloads

from . import meta
from .batch_counts import BatchCounts
from .options import whole_number
from .running_job import RunningJob, running, running_step

_NAMESPACE = uuid.UUID("b8f1b0a2-5c1e-4f0e-9d47-6c656173656a")
_LARGEST = 2**63 - 1


class CurrentJob:
    """The job that this thread or task is running."""

    def __init__(self, job: RunningJob) -> None:
        self._job = job

    def __repr__(self) -> str:
        return f"<CurrentJob {self.name} #{self.id}, attempt {self.attempt}>"

    @property
    def id(self) -> int:
        return self._job.claim.id

    @property
    def name(self) -> str:
        return self._job.claim.name

    @property
    def queue(self) -> str:
        return self._job.claim.queue

    @property
    def scope(self) -> str | None:
        """The tenant that middleware named when the job was enqueued."""
        return self._job.scope

    @property
    def attempt(self) -> int:
        """How many times the job has started, this time included."""
        return self._job.claim.attempt

    @property
    def enqueued_at(self) -> datetime:
        """When the job was stored, by the database's clock. A retry or a replay keeps it."""
        return from_epoch(self._job.claim.enqueued_at)

    @property
    def occurrence(self) -> datetime | None:
        """The instant that a schedule made this job for, in the schedule's zone."""
        origin = meta.read(self._job.claim.meta)
        if "occurrence" not in origin:
            return None
        instant = datetime.fromisoformat(origin["occurrence"])
        if "offset" in origin:
            return instant.astimezone(timezone(timedelta(seconds=origin["offset"])))
        return instant.astimezone(ZoneInfo(origin["zone"]))

    @property
    def batch(self) -> BatchCounts | None:
        """In a batch's callback, the batch's results, and its counts when it ended."""
        # They are stored with the job, so an async handler needs no query, and pruning loses none.
        origin = meta.read(self._job.claim.meta)
        return BatchCounts(origin["batch"], **origin["counts"]) if "batch" in origin else None

    @property
    def idempotency_key(self) -> str:
        """A UUID for outside services. It changes only if an operator edits the arguments.

        Inside a step, it is that step's own.
        """
        job, (args, kwargs) = self._job, self._job.arguments
        identity = [self.id, round(job.claim.enqueued_at * 1e6), args, payloads.unmarked(kwargs)]
        if prefix := (running_step.get() or job).key_prefix:
            identity.append(prefix)
        return str(uuid.uuid5(_NAMESPACE, " ".join(map(str, identity))))

    @property
    def cancelled(self) -> bool:
        """Whether the handler should stop: it was cancelled, timed out, or lost its lease.

        A handler that has seen True is taken to have stopped early, even if it returns normally.
        """
        if self._job.stop_reason is not None:
            self._job.stop_noticed = True
            if step := running_step.get():
                step.stop_noticed = True
        return self._job.stop_noticed

    def progress(self, done: int, total: int | None = None) -> None:
        """Say how far the job has come. It is stored about once a second, so call it freely."""
        if type(done) is not int or not 0 <= done <= _LARGEST:
            done = whole_number(done, f"{self.name}: progress's done", 0, _LARGEST)
        if total is not None and (type(total) is not int or not 0 <= total <= _LARGEST):
            total = whole_number(total, f"{self.name}: progress's total", 0, _LARGEST)
        self._job.progress = (done, total)

    @property
    def checkpoint(self) -> Any:
        """What was last saved by this attempt or an earlier one, or None."""
        return None if self._job.checkpoint is None else payloads.decode(self._job.checkpoint)

    def save_checkpoint(self, value: object) -> None:
        """Store `value` for the next attempt: now, or when the open transaction commits."""
        try:
            text = payloads.encode(value, conf.config().max_payload)
        except payloads.Unstorable as error:
            raise InvalidArguments(f"{self.name}: {error.about('the checkpoint')}") from None
        if self._job.options.atomic:  # Its transaction commits only when there is no next attempt.
            self._job.checkpoint = text
            return
        for alias in (conf.alias(), *connections):
            if connections[alias].in_atomic_block:
                connections[alias].on_commit(partial(self._job.store_checkpoint, text))
                return
        self._job.store_checkpoint(text)

    async def asave_checkpoint(self, value: object) -> None:
        """`save_checkpoint` for an async handler. The loop goes on while it is stored."""
        await sync_to_async(self.save_checkpoint)(value)


def current_job() -> CurrentJob:
    """The job that is running here. Outside a job, as in a plain call, it raises RuntimeError."""
    if (job := running.get()) is None:
        raise RuntimeError(
            "current_job() works only while a job runs. "
            "In a test, enqueue the job and call django_leasejobs.testing.drain()."
        )
    if not isinstance(job.public, CurrentJob):
        job.public = CurrentJob(job)
    return job.public

"""What a handler can know and say about the job that it is running."""

import uuid
from collections.abc import Callable
from contextvars import ContextVar
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, Literal
from zoneinfo import ZoneInfo

from django.db import connections

from django_leasejobs import conf
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.store.claim import Claim
from django_leasejobs.values import payloads

from .options import whole_number

if TYPE_CHECKING:
    from django_leasejobs.batches import BatchCounts

StopReason = Literal["timeout", "cancel", "lost"]

_NAMESPACE = uuid.UUID("b8f1b0a2-5c1e-4f0e-9d47-6c656173656a")
_LARGEST = 2**63 - 1

running: ContextVar["CurrentJob | None"] = ContextVar("leasejobs_job", default=None)


class CurrentJob:
    """The job that this thread or task is running."""

    # The worker's side of things.
    _stop_reason: StopReason | None = None
    _stop_noticed = False
    _interrupt: Callable[[], object] | None = None
    _thread = 0
    _progress: tuple[int, int | None] | None = None
    _checkpoint: str | None = None
    _arguments = ("", "")
    _timeout: float | None = None
    _atomic = False
    _batches_opened = 0

    def __init__(self, claim: Claim, store_checkpoint: Callable[["CurrentJob", str], None]) -> None:
        self._claim = claim
        self._store_checkpoint = store_checkpoint

    def __repr__(self) -> str:
        return f"<CurrentJob {self.name} #{self.id}, attempt {self.attempt}>"

    @property
    def id(self) -> int:
        return self._claim.id

    @property
    def name(self) -> str:
        return self._claim.name

    @property
    def queue(self) -> str:
        return self._claim.queue

    @property
    def attempt(self) -> int:
        """How many times the job has started, this time included."""
        return self._claim.attempt

    @property
    def _meta(self) -> dict[str, Any]:
        return payloads.decode(self._claim.meta) if self._claim.meta else {}

    @property
    def occurrence(self) -> datetime | None:
        """The instant that a schedule made this job for, in the schedule's zone."""
        meta = self._meta
        if "occurrence" not in meta:
            return None
        return datetime.fromisoformat(meta["occurrence"]).astimezone(ZoneInfo(meta["zone"]))

    @property
    def batch(self) -> "BatchCounts | None":
        """In a batch's callback, that batch's counts."""
        from django_leasejobs.batches.member_counts import of_callback

        return of_callback(self._meta)

    @property
    def idempotency_key(self) -> str:
        """A UUID for outside services. It changes only if an operator edits the arguments."""
        identity = (self.id, round(self._claim.enqueued_at * 1e6), *self._arguments)
        return str(uuid.uuid5(_NAMESPACE, " ".join(map(str, identity))))

    @property
    def cancelled(self) -> bool:
        """Whether the handler should stop: it was cancelled, timed out, or lost its lease.

        A handler that has seen True is taken to have stopped early, even if it returns normally.
        """
        if self._stop_reason is not None:
            self._stop_noticed = True
        return self._stop_noticed

    def progress(self, done: int, total: int | None = None) -> None:
        """Say how far the job has come. It is stored about once a second, so call it freely."""
        if type(done) is not int or not 0 <= done <= _LARGEST:
            done = whole_number(done, f"{self.name}: progress's done", 0, _LARGEST)
        if total is not None and (type(total) is not int or not 0 <= total <= _LARGEST):
            total = whole_number(total, f"{self.name}: progress's total", 0, _LARGEST)
        self._progress = (done, total)

    @property
    def checkpoint(self) -> Any:
        """What was last saved by this attempt or an earlier one, or None."""
        return None if self._checkpoint is None else payloads.decode(self._checkpoint)

    def save_checkpoint(self, value: object) -> None:
        """Store `value` for the next attempt: now, or when the open transaction commits."""
        try:
            text = payloads.encode(value, conf.config().max_payload)
        except payloads.Unstorable as error:
            raise InvalidArguments(f"{self.name}: {error.about('the checkpoint')}") from None
        if self._atomic:  # Its transaction commits only when there is no next attempt.
            self._checkpoint = text
            return
        save = partial(self._save, text)
        for alias in (conf.alias(), *connections):
            if connections[alias].in_atomic_block:
                connections[alias].on_commit(save)
                return
        save()

    def _save(self, text: str) -> None:
        self._store_checkpoint(self, text)
        self._checkpoint = text

    def _stop(self, reason: StopReason) -> None:
        self._stop_reason = self._stop_reason or reason
        if interrupt := self._interrupt:
            interrupt()


def current_job() -> CurrentJob:
    """The job that is running here. Outside a job, as in a plain call, it raises RuntimeError."""
    if (job := running.get()) is None:
        raise RuntimeError(
            "current_job() works only while a job runs. "
            "In a test, enqueue the job and call django_leasejobs.testing.drain()."
        )
    return job

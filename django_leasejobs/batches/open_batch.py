"""`batch()`: a batch and its members, stored in one transaction."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, Self

from django_leasejobs.core import logs
from django_leasejobs.core.enqueue import caller_meta, enqueue_many, enqueue_one
from django_leasejobs.core.handlers import Bound, Handler, spec_of
from django_leasejobs.core.middleware import current_scope
from django_leasejobs.core.running_job import RunningJob, running, running_step
from django_leasejobs.core.transactions import job_transaction, raise_if_stopped
from django_leasejobs.db import Database, database
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.store import batches as store
from django_leasejobs.store.insert import JobSettings
from django_leasejobs.values.scopes import scoped
from django_leasejobs.values.text import clean_key, shown

from . import callbacks

if TYPE_CHECKING:
    from django_leasejobs.models import Job


class OpenBatch:
    """A batch to which members can be added, inside its `with` block."""

    #: The batch's id. It is set when the block starts.
    id: int
    #: True if the key was taken. `id` is then the earlier batch's, and nothing is added.
    duplicate = False

    _block: AbstractContextManager[None] | None = None
    _db: Database | None = None

    def __init__(self, key: str | None, on_success: str | None, on_finish: str | None) -> None:
        self._key = key
        self._on_success, self._on_finish = on_success, on_finish
        self._name = ""
        self._duplicates = 0

    def __enter__(self) -> Self:
        if self._block is not None:
            raise RuntimeError("A batch is opened only once. Call batch() again for another.")
        self._block = self._stored(database(), running.get())
        self._block.__enter__()
        return self

    def __exit__(self, *exc_info: Any) -> None:
        self._db = None
        if self._block is not None:
            self._block.__exit__(*exc_info)

    @contextmanager
    def _stored(self, db: Database, job: RunningJob | None) -> Iterator[None]:
        key = self._key
        if key is None and job is not None:
            # A step counts its own batches, since a replay skips the steps that are on record.
            opener = running_step.get() or job
            opener.batches_opened += 1
            key = f"job:{job.claim.id}:{opener.key_prefix}{opener.batches_opened}"
        with job_transaction(db, job):
            parent_id = job.claim.id if job else None
            self.id, self.duplicate = store.create(
                key, parent_id, self._on_success, self._on_finish
            )
            if self.duplicate and job is not None and self._key is None:
                _log_rerun(job, self.id)
            self._db = db
            # If a partial batch were stored, the next attempt could not add the other members.
            with raise_if_stopped(job):
                yield
                db.check_unbroken()
            if not self.duplicate:
                store.seal(self.id, self._name, self._duplicates)

    def add(self, bound: Bound, /) -> "Job | None":
        """Enqueue `handler.bind(...)` as a member, and return its job.

        If the job's key is taken, return the job that holds it, with `duplicate` set. The batch
        does not wait for that job. If the batch itself is a duplicate, return None.
        """
        bound = _as_bound(bound, "A batch's member")
        settings = self._settings(bound.handler)
        if self.duplicate:
            return None
        job = enqueue_one(settings, bound.data)
        self._duplicates += job.duplicate
        self._name = self._name or settings.name
        return job

    def add_many(self, handler: Handler[..., Any], calls: Iterable[Mapping[str, Any]], /) -> int:
        """Add a member for each dict of keyword arguments, all or none. Return how many were new.

        In a batch that is a duplicate, `calls` is not read.
        """
        if not isinstance(handler, Handler):
            raise InvalidArguments(
                "add_many takes a function under @job, then dicts of its arguments, "
                f"not {shown(handler)}."
            )
        settings = self._settings(handler)
        if self.duplicate:
            return 0
        data = spec_of(handler).many_job_data(calls, caller_meta())
        created, duplicates = enqueue_many(settings, data)
        self._duplicates += duplicates
        self._name = self._name or settings.name
        return created

    def _settings(self, handler: Handler[..., Any]) -> JobSettings:
        if self._db is None:
            raise RuntimeError("A batch takes members only inside its `with batch() as ...` block.")
        if self._db.connection is not database().connection:
            raise RuntimeError(
                "A batch is one transaction, so only the thread that opened it can add members."
            )
        return spec_of(handler).settings._replace(batch_id=self.id)


def batch(
    key: object = None,
    *,
    on_success: Bound | Handler[..., Any] | None = None,
    on_finish: Bound | Handler[..., Any] | None = None,
) -> OpenBatch:
    """Open a batch in a `with` block. It is stored when the block ends without an exception.

    `on_finish` is enqueued when every member has ended, and `on_success` when all are done. If
    `key` is taken, nothing is added. Inside a job, the default key is the job's id plus the number
    of batches that this attempt has opened, so a rerun adds nothing.
    """
    return OpenBatch(
        None if key is None else scoped(current_scope(), clean_key(key, "batch's key")),
        _callback(on_success, "on_success"),
        _callback(on_finish, "on_finish"),
    )


def _callback(given: object, what: str) -> str | None:
    try:
        return None if given is None else callbacks.encode(_as_bound(given, "It"))
    except InvalidArguments as error:
        raise InvalidOption(f"batch's {what}: {error}") from None


def _as_bound(given: object, what: str) -> Bound:
    if isinstance(given, Handler):
        return given.bind()
    if not isinstance(given, Bound):
        raise InvalidArguments(
            f"{what} must be handler.bind(...) for a function under @job, not {shown(given)}."
        )
    return given


def _log_rerun(job: RunningJob, batch_id: int) -> None:
    text = f"stored batch #{batch_id} in an earlier attempt, and adds nothing to it"
    if job.checkpoint is None:
        logs.log_job(job.claim, logging.INFO, text)
    else:
        advice = "A job that resumes from a checkpoint should give each batch a key"
        logs.log_job(job.claim, logging.WARNING, f"{text}. {advice}")

"""Effects that happen once, although a job may run twice."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from django.db import DEFAULT_DB_ALIAS, OperationalError

from django_leasejobs.db import Database, database
from django_leasejobs.db.errors import is_locked
from django_leasejobs.exceptions import Snooze
from django_leasejobs.store import once as keys
from django_leasejobs.store.leases import transaction_tag
from django_leasejobs.values.durations import LONGEST, Duration, to_seconds
from django_leasejobs.values.text import clean_key

from .options import Options
from .running_job import CurrentJob, running

# How long a job waits for its twin before it gives up its thread, and for how long it does.
_PATIENCE = 5.0


@contextmanager
def once(key: str, using: str | None = None, keep: Duration | None = None) -> Iterator[bool]:
    """Open a transaction that yields True the first time that it commits under `key`.

    `using` is the database of the block's own writes, "default" unless given. An exception rolls
    the key back with them. The key is kept for ever, or for `keep`.
    """
    key = clean_key(key, "once's key")
    seconds = None if keep is None else to_seconds(keep, "once's keep")
    db, job = database(using or DEFAULT_DB_ALIAS), running.get()
    with ExitStack() as block:
        try:
            block.enter_context(job_transaction(db, job))
            first = keys.take(db, key, seconds, _PATIENCE if job else None)
        except OperationalError as error:
            if job is not None and is_locked(error):
                raise Snooze(_PATIENCE) from None
            raise
        undisturbed = job is not None and not job._stop_noticed
        yield first
        if undisturbed and job is not None and job._stop_noticed:
            raise Stopped


class Stopped(BaseException):
    """The handler was asked to stop and did, so its work may be half done."""


def job_transaction(db: Database, job: CurrentJob | None) -> AbstractContextManager[None]:
    """A transaction around a handler's code.

    Whoever takes over the job's lease ends it by its tag. The idle timeout is the backstop.
    """
    if job is None:
        return db.transaction(idle=Options().timeout)
    idle = LONGEST if job._timeout is None else job._timeout + 60
    return db.transaction(idle=idle, tag=transaction_tag(job._claim.lease))

"""`once`: a database effect that happens once, although its job may run twice."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.db import DEFAULT_DB_ALIAS, OperationalError

from django_leasejobs.db import database
from django_leasejobs.db.errors import is_locked, is_serialization_failure
from django_leasejobs.exceptions import Snooze
from django_leasejobs.store import once as keys
from django_leasejobs.values.durations import Duration, to_seconds
from django_leasejobs.values.scopes import scoped
from django_leasejobs.values.text import clean_key

from .middleware import current_scope
from .running_job import running
from .transactions import job_transaction, raise_if_stopped

# A job waits this long for another transaction with the same key, and then snoozes for as long.
_LOCK_WAIT = 5.0


@contextmanager
def once(key: str, using: str | None = None, keep: Duration | None = None) -> Iterator[bool]:
    """Open a transaction that yields True the first time that it commits under `key`.

    `using` is the database of the block's own writes, "default" unless given. An exception rolls
    the key back with them. The key is kept for ever, or for `keep`.
    """
    key = scoped(current_scope(), clean_key(key, "once's key"))
    seconds = None if keep is None else to_seconds(keep, "once's keep")
    db, job = database(using or DEFAULT_DB_ALIAS), running.get()
    with ExitStack() as block:
        try:
            block.enter_context(job_transaction(db, job))
            first = keys.take(db, key, seconds, _LOCK_WAIT if job else None)
        except OperationalError as error:
            if job is not None and is_locked(error):
                raise Snooze(_LOCK_WAIT) from None
            if job is not None and is_serialization_failure(error):
                # Above READ COMMITTED, only a new transaction can see a key that was just stored.
                raise Snooze(0) from None
            raise
        with raise_if_stopped(job):
            yield first

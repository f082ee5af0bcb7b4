"""Time limits that the database enforces. If the server itself is silent, see `watchdog.py`.

One write limits its wait for locks with `lock_timeout=`. What is here limits a block of code.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.db import OperationalError, transaction
from django.db.models import Case, F, Func, IntegerField, When
from django.db.models.lookups import LessThanOrEqual

from . import database
from .errors import suppress_lock_timeout
from .postgres import Postgres, milliseconds, tighten

T = TypeVar("T")

_QUERY_CANCELED = "57014"


class TooSlow(Exception):
    """A statement was stopped at its time limit."""


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """Raise TooSlow from a read that takes longer. The block must write nothing."""
    try:
        with (_statement_timeout if isinstance(database(), Postgres) else _interrupt)(seconds):
            yield
    except OperationalError as error:
        stopped = getattr(error.__cause__, "sqlstate", None) == _QUERY_CANCELED
        if stopped or str(error) == "interrupted":
            raise TooSlow from error
        raise


@contextmanager
def _statement_timeout(seconds: float) -> Iterator[None]:
    db = database()
    with transaction.atomic(using=db.connection.alias):
        # Compiling a statement can take longer than the limit, and cannot be interrupted.
        limit = tighten("statement_timeout", milliseconds(seconds))
        db.write(limit, "SET LOCAL jit = off")
        yield
        # Inside another transaction, only a rollback takes the settings back.
        transaction.set_rollback(True, using=db.connection.alias)


@contextmanager
def _interrupt(seconds: float) -> Iterator[None]:
    connection, deadline = database().connection, time.monotonic() + seconds
    connection.ensure_connection()
    connection.connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
    try:
        yield
    finally:
        connection.connection.set_progress_handler(None, 0)


def read_in_time(read: Callable[[], T], seconds: float) -> T:
    """Call `read` on a private connection, for a caller that stops waiting after `seconds`."""
    db = database()
    if not isinstance(db, Postgres):
        return read()
    # The server must stop too, or abandoned statements would pile up behind a lock.
    # Local settings, for a pooler's sake. Not `atomic`, which reconnects after an error.
    db.write(
        "BEGIN READ ONLY",
        tighten("statement_timeout", milliseconds(seconds + 0.5)),
        tighten("idle_in_transaction_session_timeout", milliseconds(seconds * 2)),
        "SET LOCAL jit = off",
        read_committed=True,
    )
    answer = read()
    db.write("COMMIT")
    return answer


@contextmanager
def unless_locked() -> Iterator[None]:
    """A savepoint that is dropped, with the rest of its block, rather than wait for a lock."""
    db = database()
    if not isinstance(db, Postgres):
        yield
        return
    with suppress_lock_timeout(), db.transaction():
        before, after = db.local_lock_timeout(0.005)
        db.write(*before)
        yield
        db.write(*after)


def if_small(column: str, most: int) -> Case:
    """The column, or NULL if it is over `most` bytes, in which case it is not read at all."""
    size = Func(F(column), template=database().size("%(expressions)s"), output_field=IntegerField())
    return Case(When(LessThanOrEqual(size, most), then=F(column)))

"""What a database error means."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import db
from django.db import OperationalError

# Connection lost, server shut down or starting, session timed out, or a failover left it read-only.
_OUTAGE_STATES = ("08", "57P", "25P03", "25006", "53300")


def is_locked(error: BaseException) -> bool:
    """Whether a statement timed out waiting for someone else's lock."""
    cause = error.__cause__
    sqlite_busy = getattr(cause, "sqlite_errorname", "").startswith("SQLITE_BUSY")
    return sqlite_busy or getattr(cause, "sqlstate", None) == "55P03"


@contextmanager
def suppress_lock_timeout() -> Iterator[None]:
    """Leave the block with no error if a statement times out waiting for a lock."""
    try:
        yield
    except OperationalError as error:
        if not is_locked(error):
            raise


def is_unmigrated(error: BaseException) -> bool:
    """Whether a table or a column is missing."""
    state = getattr(error.__cause__, "sqlstate", None)
    return state in {"42P01", "42703"} or "no such " in str(error)


def is_outage(error: BaseException | None) -> bool:
    """Whether this is a database being unavailable, rather than a fault of the handler."""
    for _ in range(10):  # A chain of exceptions can be a loop.
        if error is None:
            break
        if isinstance(error, db.Error) and (cause := error.__cause__) is not None:
            if getattr(cause, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                return True
            state = getattr(cause, "sqlstate", "")
            broken = state is None and isinstance(error, db.OperationalError | db.InterfaceError)
            if broken or (state or "").startswith(_OUTAGE_STATES):
                return True
        error = error.__cause__ or error.__context__
    return False

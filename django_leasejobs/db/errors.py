"""What a database error means."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import db
from django.db import DEFAULT_DB_ALIAS, OperationalError

# Connection lost, server shut down or starting, session timed out, or a failover left it read-only.
_OUTAGE_STATES = ("08", "57P", "25P03", "25006", "53300")
# The statement met a conflict, a limit of time or resources, or a broken server, whatever its rows.
_NO_FAULT_OF_A_ROW = ("25", "40", "53", "55P03", "57", "58")
# The server's functions that report a missing grant, and a kept plan that is gone or outdated.
_REPORT_ON_THE_STATEMENT = {"aclcheck_error", "FetchPreparedStatement", "RevalidateCachedQuery"}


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


def is_serialization_failure(error: BaseException) -> bool:
    return getattr(error.__cause__, "sqlstate", None) == "40001"


def table_with_taken_id(error: BaseException) -> str | None:
    """The table of ours, if any, that refused a row because its sequence gave an id in use."""
    details = getattr(error.__cause__, "diag", None)
    if details is None or details.sqlstate != "23505":
        return None
    table: str = details.table_name or ""
    on_id = details.constraint_name == f"{table}_pkey" or "(id)=" in (details.message_detail or "")
    return table if on_id and table.startswith("leasejobs_") else None


def explain_taken_id(error: BaseException, alias: str) -> None:
    """If a sequence is the cause of this error, make its text say so."""
    if table := table_with_taken_id(error):
        cause = (
            f"A new row of {table} got an id that is in use: the table's sequence is behind its "
            "rows, as after a restore or a switch to a logical replica."
        )
        error.args = (f"{cause} {sequence_advice(alias)}",)


def sequence_advice(alias: str) -> str:
    flag = "" if alias == DEFAULT_DB_ALIAS else f" --database {alias}"
    return f"Run `manage.py sqlsequencereset django_leasejobs{flag} | manage.py dbshell{flag}`."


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


def is_refusal(error: BaseException) -> bool:
    """Whether a working database rejected a statement's rows, as a constraint or trigger does."""
    cause: Any = error.__cause__
    if not (state := getattr(cause, "sqlstate", None)):
        return isinstance(error, db.IntegrityError | db.DataError)
    if cause.diag.source_function == "exec_stmt_raise":  # A trigger can raise any code.
        return True
    if state.startswith(_NO_FAULT_OF_A_ROW + _OUTAGE_STATES):
        return False
    # A missing table, grant or plan is no row's fault, unless a trigger's function met it.
    cannot_run = cause.diag.source_function in _REPORT_ON_THE_STATEMENT or is_unmigrated(error)
    return bool(cause.diag.context) or not cannot_run

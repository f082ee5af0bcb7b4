"""The limits on connections: what they are, and the error that says that one is reached."""

import re

import psycopg

from . import database
from .connections import is_direct, is_postgres

# libpq gives no SQLSTATE for a refused connection. The fourth text is PgBouncer's.
_REFUSED = re.compile(
    "too many clients|too many connections|connection slots are reserved"
    "|no more connections allowed|max client connections reached",
    re.IGNORECASE,
)


def is_too_many_connections(error: BaseException) -> bool:
    if not isinstance(error, psycopg.OperationalError):
        return False
    return error.sqlstate == "53300" or (not error.sqlstate and bool(_REFUSED.search(str(error))))


def connection_limit() -> tuple[int, str] | None:
    """The lowest limit on our connections, and whose it is. A pooler's limit cannot be read."""
    db = database()
    if not is_postgres(db.connection) or not is_direct(db.connection):
        return None
    statement = """
        SELECT most, whose FROM pg_roles, pg_database, LATERAL (VALUES
            (CAST(current_setting('max_connections') AS int) - CASE WHEN rolsuper THEN 0
                ELSE CAST(current_setting('superuser_reserved_connections') AS int) END, 'server'),
            (CASE WHEN NOT rolsuper THEN rolconnlimit END, 'role'),
            (CASE WHEN NOT rolsuper THEN datconnlimit END, 'database')) AS limits (most, whose)
        WHERE rolname = session_user AND datname = current_database() AND most >= 0
        ORDER BY most LIMIT 1"""
    return next(((most, whose) for most, whose in db.read(statement)), None)

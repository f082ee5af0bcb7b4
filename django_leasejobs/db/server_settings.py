"""What the system checks ask a PostgreSQL server. Each function connects."""

from . import database
from .postgres import Postgres, current_limit


def strict_isolation() -> str | None:
    """The isolation level that sessions start with, if it is above READ COMMITTED."""
    db = database()
    if not isinstance(db, Postgres):
        return None
    level: str = db.value("SELECT upper(current_setting('default_transaction_isolation'))")
    return None if level.startswith("READ ") else level


def idle_transaction_limit() -> float | None:
    """After how many seconds the server ends a transaction whose client is silent, if ever."""
    db = database()
    if not isinstance(db, Postgres):
        return None
    limit: float | None = db.value(f"SELECT {current_limit('idle_in_transaction_session_timeout')}")
    return limit and limit / 1000


def tables_ahead_of_their_sequence(tables: list[str]) -> list[str]:
    """Those tables whose next id is not above all their rows, as far as this role may look."""
    db = database()
    if not isinstance(db, Postgres):
        return []
    readable = f"""
        SELECT name, sequence FROM (
            SELECT name, CASE WHEN to_regclass(name) IS NOT NULL
                              THEN pg_get_serial_sequence(name, 'id') END
            FROM ({db.listed("%(tables)s", "text")}) AS tables (name)) AS found (name, sequence)
        WHERE has_sequence_privilege(sequence, 'SELECT')
          AND has_table_privilege(to_regclass(name), 'SELECT')"""
    # The sequence is read after the statement's snapshot is taken, so it has given every id in it.
    ahead = "SELECT (SELECT max(id) FROM {}) >= last_value + CAST(is_called AS integer) FROM {}"
    return [
        table
        for table, sequence in db.read(readable, tables=tables)
        if db.value(ahead.format(table, sequence.replace("%", "%%")))
    ]

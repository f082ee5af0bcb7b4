"""Inserts that conflict. Only a taken key is a duplicate, and never a taken id."""

import logging
from functools import cache
from typing import Any, NamedTuple

from django.db import IntegrityError

from django_leasejobs.db import Database
from django_leasejobs.db.base import Row
from django_leasejobs.db.errors import table_with_taken_id

# An insert is repeated when a key's holder has gone before it could be read. That is rare.
MAX_TRIES = 100
_ID_LOCKS = 0x6C6A6964  # "ljid": separates our advisory locks from the project's

logger = logging.getLogger("django_leasejobs")


def not_stored(table: str) -> IntegrityError:
    return IntegrityError(
        f"The database did not return a new row of {table}, and shows no row that has its key. "
        "Look for a trigger, a rule or a row-level security policy on that table."
    )


class Record(NamedTuple):
    """`INSERT INTO table (columns) SELECT select`, for rows that a worker cannot do without."""

    table: str
    columns: str
    select: str

    def sql(self, *, own_ids: bool) -> str:
        if not own_ids:
            return f"INSERT INTO {self.table} ({self.columns}) SELECT {self.select}"
        new_id = f"(SELECT coalesce(max(id), 0) FROM {self.table}) + row_number() OVER ()"
        return f"INSERT INTO {self.table} (id, {self.columns}) SELECT {new_id}, {self.select}"


def write_records(db: Database, *statements: str | Record, **params: Any) -> list[Row]:
    """Like `db.write`. If a table's sequence gives ids that are in use, number the rows without it.

    That needs no privilege on the sequence, and leaves its repair to the operator.
    """
    behind: set[str] = set()
    for _ in range(MAX_TRIES):  # Another worker's sequence may give the id that we choose.
        sql = [s if isinstance(s, str) else s.sql(own_ids=s.table in behind) for s in statements]
        if behind:  # Two workers must not count from the same highest id.
            sql, params = db.advisory_lock(_ID_LOCKS, "0") + sql, params | {"read_committed": True}
        try:
            return db.write(*sql, **params)
        except IntegrityError as error:
            table = table_with_taken_id(error)
            if table is None or not db.connection.get_autocommit():
                raise
            behind.add(table)
            _warn_once(str(error))
            refusal = error
    raise refusal


@cache
def _warn_once(problem: str) -> None:
    logger.warning("%s Until then, this worker chooses those ids itself.", problem)

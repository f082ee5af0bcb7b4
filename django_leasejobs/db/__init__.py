"""The jobs database, whichever kind it is: reaching it, its clock, and what its errors mean."""

from datetime import UTC, datetime

import django.db

from django_leasejobs import conf

from .postgres import Postgres
from .sqlite import SQLite

Database = Postgres


def database(alias: str | None = None) -> Database:
    """The jobs database, on this thread's connection."""
    connection = django.db.connections[alias or conf.alias()]
    return SQLite(connection) if connection.vendor == "sqlite" else Postgres(connection)


def clock(db: Database | None = None) -> datetime:
    """The database's time, which is the only one that is stored."""
    db = db or database()
    return from_epoch(db.read(f"SELECT {db.epoch(db.now)}")[0][0])


def from_epoch(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def distinct(name: str, column: str, condition: str, after: str = "''") -> str:
    """A recursive CTE `name(value)` of a job column's values, at one index probe for each.

    It ends with a NULL. An index must lead with the column, after any that `condition` fixes.
    """
    # Not min(), which reads every row when statistics say that there are none.
    where, first = f"FROM leasejobs_job WHERE {condition}", f"ORDER BY {column} LIMIT 1"
    return f"""{name} (value) AS (
        SELECT (SELECT {column} {where} AND {column} > {after} {first})
        UNION ALL
        SELECT (SELECT {column} {where} AND {column} > {name}.value {first})
        FROM {name} WHERE {name}.value IS NOT NULL)"""

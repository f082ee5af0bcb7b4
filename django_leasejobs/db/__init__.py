"""The jobs database: its two dialects, connections, time limits, and what its errors mean."""

from datetime import UTC, datetime

from django import db as django_db

from django_leasejobs import conf

from .base import Database
from .moved_time import MovedPostgres, MovedSQLite, moved_time
from .postgres import Postgres
from .sqlite import SQLite

__all__ = ["Database", "clock", "database", "from_epoch"]


def database(alias: str | None = None) -> Database:
    """The jobs database, on this thread's connection."""
    connection = django_db.connections[alias or conf.alias()]
    if connection.vendor == "sqlite":
        return MovedSQLite(connection) if moved_time.in_use else SQLite(connection)
    return MovedPostgres(connection) if moved_time.in_use else Postgres(connection)


def clock(db: Database | None = None) -> datetime:
    """The database's time, which is the only time that is stored."""
    db = db or database()
    return from_epoch(db.value(f"SELECT {db.epoch(db.now)}"))


def from_epoch(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)

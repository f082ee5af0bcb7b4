"""The database's `now` while a test moves time. Every statement takes its time from `Database.now`.

A test may make it follow Python's clock, and may advance it. How far it has advanced is kept in a
row, so the rollback or the flush that removes a test's jobs takes the time back too.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

from .base import Database, Row
from .postgres import Postgres
from .sqlite import SQLite

# Moves Python's clock forward.
Shift = Callable[[timedelta], object]

# The row is in the table of `once`. Its `created_at` is 1970 plus the time that was advanced.
_KEY = "django_leasejobs.testing: advanced time"
_EPOCH = datetime.fromtimestamp(0, UTC)


class MovedTime:
    def __init__(self) -> None:
        # While this is false, the plain dialects serve and nothing here runs.
        self.in_use = False
        self._followers: list[Shift | None] = []
        self._advanced_on: BaseDatabaseWrapper | None = None
        self._still_at: datetime | None = None

    @contextmanager
    def following(self, shift: Shift | None) -> Iterator[None]:
        """Follow Python's clock, in every thread. With `shift`, `advance` moves that clock."""
        self._followers.append(shift)
        self._update()
        try:
            yield
        finally:
            self._followers.remove(shift)
            self._update()

    @contextmanager
    def standing_still(self, at: datetime) -> Iterator[None]:
        """In this block, only `advance` moves the time."""
        self._still_at = at
        self._update()
        try:
            yield
        finally:
            self._still_at = None
            self._update()

    def advance(self, db: Database, step: timedelta) -> None:
        """Move the time, which must be standing still. It stays moved for the rest of the test."""
        assert self._still_at is not None
        self._still_at += step
        if shifts := [shift for shift in self._followers if shift]:
            shifts[-1](step)
            # A clock that also ticks is a little ahead, and so is what handlers compute from it.
            self._still_at += self.ticked(db)
            return
        statement = f"""
            INSERT INTO leasejobs_once (key, created_at) VALUES (%(key)s, {db.instant("%(at)s")})
            ON CONFLICT (key) DO UPDATE SET created_at = excluded.created_at"""
        db.write(statement, key=_KEY, at=_EPOCH + self._advanced(db) + step)
        self._advanced_on = db.connection

    def ticked(self, db: Database) -> timedelta:
        """How far a clock that `advance` shifts has ticked while the time stood still."""
        if self._still_at is None or not any(self._followers):
            return timedelta()
        return max(datetime.now(UTC) + self._advanced(db) - self._still_at, timedelta())

    def read(self, db: Database) -> tuple[datetime | None, timedelta]:
        """The time, as an instant (None for the database's own clock) and what to add to it."""
        if self._still_at is not None:
            return self._still_at, timedelta()
        return datetime.now(UTC) if self._followers else None, self._advanced(db)

    def _advanced(self, db: Database) -> timedelta:
        connection = db.connection
        if self._advanced_on is None or self._advanced_on.alias != connection.alias:
            return timedelta()
        connection.ensure_connection()
        connection.validate_no_broken_transaction()
        # Past Django's cursor, so that assertNumQueries does not count it.
        with connection.wrap_database_errors, closing(connection.create_cursor()) as cursor:
            statement = f"SELECT {db.epoch('created_at')} FROM leasejobs_once WHERE key = %s"
            cursor.execute(statement, [_KEY])
            rows = cursor.fetchall()
        # Another connection cannot see a row that the test's transaction has not committed.
        if not rows and connection is self._advanced_on:
            self._advanced_on = None
            self._update()
        return timedelta(seconds=float(rows[0][0]) if rows else 0)

    def _update(self) -> None:
        self.in_use = bool(self._followers or self._advanced_on or self._still_at)


moved_time = MovedTime()


class MovedPostgres(Postgres):
    now = """(coalesce(CAST(%(clock_at)s AS timestamptz), statement_timestamp())
        + make_interval(secs => %(clock_ahead)s))"""
    start_of = f"date_trunc({{}}, {now}, 'UTC')".format

    def write(self, *sql: str, **params: Any) -> list[Row]:
        return super().write(*sql, **params, **self._time(sql))

    def _time(self, sql: tuple[str, ...]) -> dict[str, Any]:
        if not any(self.now in statement for statement in sql):
            return {}
        at, ahead = moved_time.read(self)
        return {"clock_at": at, "clock_ahead": ahead.total_seconds()}


class MovedSQLite(SQLite):
    """SQLite has no server, so it always follows Python's clock."""

    def current_time(self) -> datetime:
        at, ahead = moved_time.read(self)
        return (at or super().current_time()) + ahead

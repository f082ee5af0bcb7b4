"""What `store` needs from a database. `postgres.py` and `sqlite.py` implement it."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.db import IntegrityError, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from .errors import explain_taken_id
from .planner import Planner

Row = tuple[Any, ...]
# Takes pieces of SQL, and returns a larger piece.
Phrase = Callable[..., str]


class RowTable(NamedTuple):
    """Rows from Python as a table named `incoming`: its SQL, and the parameters that it needs."""

    sql: str
    params: dict[str, Any]
    size: int


class Tag(NamedTuple):
    """How other sessions recognise a job's transaction."""

    name: str
    # The jobs database's `installation()`. None if the transaction is in that database.
    installation: int | None = None


class Database(ABC):
    """Statements take named parameters. A list is passed as JSON, for `listed` to unpack."""

    now: str  # the same instant throughout one call of `read` or `write`
    greatest: str
    least: str
    same_job: str  # joins jobs to a RowTable by its `job_id`, and reads no other job
    taken_key: str  # what follows ON CONFLICT in an insert of jobs, for a key that is held
    epoch: Phrase  # (instant): as seconds since 1970
    instant: Phrase  # (parameter): as a timestamp
    start_of: Phrase  # (span): the start of the current 'hour' or 'minute'
    size: Phrase  # (text): its length, without reading it
    lock: Phrase  # (locking clause): the clause, or nothing if there are no row locks
    among: Phrase  # (column, query): `column IN (query)`, answered from the column's index
    listed: Phrase  # (parameter, type): a query for the items of a list
    json_length: Phrase  # (text of an array)
    json_keys: Phrase  # (text of an object)
    json_member: Phrase  # (text of an object, a plain name)
    # (groups, condition, order): a query that locks the first `room` matching jobs for each group,
    # and selects their ids, group by group. `groups` has the columns `turn` and `room`, and no
    # room is larger than the parameter `limit`.
    first_of_each: Phrase
    bad_json: type[Exception]  # what the two JSON phrases raise
    can_notify: bool
    can_piggyback: bool  # whether `write` sends what a `piggyback=` offers
    many_rows: int  # from this size on, a write is faster without SKIP LOCKED

    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        self.connection = connection
        # How many rows the last INSERT, UPDATE or DELETE changed. SQLite cannot tell after a WITH.
        self.changed = 0

    @abstractmethod
    def after(self, seconds: str) -> str:
        """The instant that is so many seconds from now."""

    def seconds_until(self, instant: str) -> str:
        return f"({self.epoch(instant)} - {self.epoch(self.now)})"

    def in_ids(self, column: str = "id") -> str:
        """The condition that the column is in the list that is passed as `ids`."""
        return self.among(column, self.listed("%(ids)s", "bigint"))

    @abstractmethod
    def table(self, rows: Sequence[Sequence[Any]], /, **columns: str) -> RowTable:
        """`rows` as a table. `columns` maps each name to its PostgreSQL type."""

    @abstractmethod
    def read(self, statement: str, /, *, planner: Planner = (), **params: Any) -> list[Row]: ...

    def value(self, statement: str, /, **params: Any) -> Any:
        """Read a query that returns one row with one column."""
        [(value,)] = self.read(statement, **params)
        return value

    @abstractmethod
    def write(
        self,
        *sql: str,
        planner: Planner = (),
        lock_timeout: float | None = None,
        read_committed: bool = False,
        **params: Any,
    ) -> list[Row]:
        """Run statements as one message and transaction. Return the last rows that they return.

        Waiting over `lock_timeout` seconds for a row's lock raises an error that `is_locked`.
        With `read_committed`, each statement sees recent commits, whatever the server's default.
        """

    # What follows suits a database with one writer at a time. PostgreSQL overrides it.

    def try_write(self, *sql: str, lock_timeout: float, **params: Any) -> list[Row] | None:
        """Like `write`, but return None and write nothing if that might outlast the timeout."""
        return self.write(*sql, **params)

    def advisory_lock(self, space: int, number: str, source: str = "") -> list[str]:
        """Statements that lock a number (for each row of `source`) until the transaction ends."""
        return []

    def installation(self) -> int:
        """A number that tells these jobs from those in another database or schema."""
        return zlib.crc32(str(self.connection.settings_dict["NAME"]).encode()) >> 1

    def reserve_job_ids(self, count: int) -> list[int]:
        """Ids for jobs that will be inserted in another order. Empty if none can be reserved."""
        return []

    def estimate_rows(self, query: str, /, **params: Any) -> int:
        """How many rows the planner's statistics expect a query to return, or 0 without any."""
        return 0

    @contextmanager
    def transaction(
        self, *, idle: float | None = None, tag: Tag | None = None, read_committed: bool = True
    ) -> Iterator[None]:
        """A transaction of several messages, which the server ends if its client falls silent.

        `idle` is how long it may be silent, one lease by default, unless the server is stricter.
        Without `read_committed`, it has the isolation level of the project's other transactions.
        Inside another transaction it is a savepoint, and the outer one keeps its own settings.
        """
        outermost = not self.connection.in_atomic_block
        with transaction.atomic(using=self.connection.alias):
            if outermost:
                self._begin(idle, tag, read_committed=read_committed)
            try:
                yield
            except IntegrityError as error:
                explain_taken_id(error, self.connection.alias)
                raise
            self.check_unbroken()

    @abstractmethod
    def _begin(self, idle: float | None, tag: Tag | None, *, read_committed: bool) -> None: ...

    def check_unbroken(self) -> None:
        """Raise if the transaction can only roll back, which Django would do silently."""
        if self.connection.needs_rollback or self._has_failed():
            raise transaction.TransactionManagementError(
                "A database error was caught inside the transaction, so none of it can commit. "
                "Put the statement that may fail in a transaction.atomic() block of its own."
            )

    def _has_failed(self) -> bool:
        return False

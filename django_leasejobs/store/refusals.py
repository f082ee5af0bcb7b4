"""Writes that the database refuses for one row, by a constraint, a trigger or its encoding.

One such row fails its whole statement, so the statement is split until that row stands alone.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.db import Error

from django_leasejobs.db import Database, database
from django_leasejobs.db.base import Row
from django_leasejobs.db.errors import is_refusal

T = TypeVar("T")

# With more jobs to pass over than this, the fault is the table's and not a row's.
_MAX_SKIPPED = 10_000


def write_accepted(items: Sequence[T], write: Callable[[Sequence[T]], object]) -> dict[T, Error]:
    """Write every item that the database accepts. Return the others, each with its error."""
    if not items:
        return {}
    try:
        write(items)
    except Error as error:
        if not is_refusal(error) or database().connection.in_atomic_block:
            raise
        if len(items) == 1:
            return {items[0]: error}
    else:
        return {}
    half = len(items) // 2
    return write_accepted(items[:half], write) | write_accepted(items[half:], write)


@dataclass
class RefusedJobs:
    """Jobs that a worker does not hold, and was not allowed to change."""

    # How long the worker passes over a job whose row it cannot change at all.
    skip_for: float = 60.0
    # Those that are yet to be set aside, each with what was refused, and the error.
    new: dict[int, tuple[str, Error]] = field(default_factory=dict)
    _skip_until: dict[int, float] = field(default_factory=dict)

    def skip(self, job_id: int) -> None:
        self._skip_until[job_id] = time.monotonic() + self.skip_for

    def skipped(self) -> list[int]:
        now = time.monotonic()
        self._skip_until = {job_id: at for job_id, at in self._skip_until.items() if at > now}
        return [*self._skip_until, *self.new]

    def add(self, job_id: int, what: str, error: Error) -> None:
        if len(self._skip_until) >= _MAX_SKIPPED:
            raise error
        self.new[job_id] = what, error


def not_skipped(db: Database, refused: RefusedJobs | None, column: str = "id") -> str:
    """A condition for a query that is passed to `write_picked`."""
    skips = refused and refused.skipped()
    return f"{column} NOT IN ({db.listed('%(skipped)s', 'bigint')})" if skips else "true"


def write_picked(
    picked: str, write: Callable[..., list[Row]], refused: RefusedJobs | None, what: str, /,
    **params: Any,
) -> list[Row]:  # fmt: skip
    """Call `write(picked, **params)`, which changes the jobs whose ids that query selects.

    Jobs that the database refuses are left out, and added to `refused`. With None, it raises.
    """
    params["skipped"] = refused.skipped() if refused else []
    try:
        return write(picked, **params)
    except Error as error:
        if refused is None or not is_refusal(error):
            raise
    db, rows = database(), []
    some = f"SELECT id FROM ({picked}) AS offered WHERE {db.in_ids()}"

    def write_some(ids: Sequence[int]) -> None:
        rows.extend(write(some, ids=list(ids), **params))

    ids = [job_id for (job_id,) in db.read(picked, **params)]
    for job_id, refusal in write_accepted(ids, write_some).items():
        refused.add(job_id, what, refusal)
    return rows

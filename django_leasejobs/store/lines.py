"""Order: in each line, one job at a time holds the line, and the others are `behind`.

A job that is behind has the limit key LINE, so no claim takes it. `advance` gives a free line to
its first job, which from then on waits, runs and is retried like any other. It holds the line until
it is done, cancelled or discarded, so no outcome has to remember to free it.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

from django_leasejobs.db import Database, database
from django_leasejobs.db.base import Row
from django_leasejobs.db.planner import KEEP_PLAN, NO_JIT, STOP_EARLY

from . import notify
from .fragments import IN_LINE, KIND, distinct, limit_or_turn
from .refusals import RefusedJobs, not_skipped, write_picked

_LOCK_SPACE = 0x6C6A6C6E  # "ljln": separates our advisory locks from the project's
PLANNER = STOP_EARLY + NO_JIT + KEEP_PLAN


class Page(NamedTuple):
    """Some lines, in the order of their names."""

    # Those that no job holds, and in which a job waits.
    free: list[str]
    # Where the next page begins, or None if this is the last.
    last: str | None


def first_in(line: str, column: str = "id") -> str:
    """A query for the job that holds a line or, if none does, the earliest that is behind."""
    # An older release discards a letter without taking its job out of the line.
    return f"""
        SELECT {column} FROM leasejobs_job AS member
        WHERE {IN_LINE} AND line = {line} AND CASE WHEN state <> 'dead' THEN true ELSE 0 < (
            SELECT count(*) FROM leasejobs_deadletter
            WHERE job_id = member.id AND token = member.token AND resolution || '' = '') END
        ORDER BY behind, id LIMIT 1"""


def next_jobs(db: Database) -> str:
    """A query for the first job of each free line in the list `lines`, and NULL for each other."""
    first = first_in("named.value", "CASE WHEN behind THEN id END")
    return f"""
        WITH named (value) AS ({db.listed("%(lines)s", "text")}) SELECT ({first}) FROM named"""


def page(after: str, count: int) -> Page:
    statement = f"""
        WITH RECURSIVE {distinct("lines", "line", IN_LINE, "%(after)s")}
        SELECT value, ({first_in("value", "behind")})
        FROM lines WHERE value IS NOT NULL LIMIT %(count)s"""
    rows = database().read(statement, after=after, count=count, planner=PLANNER)
    last = rows[-1][0] if len(rows) == count else None
    return Page([line for line, is_free in rows if is_free], last)


def advance(lines: Collection[str], refused: RefusedJobs | None = None) -> list[tuple[str, str]]:
    """Give each free line to its first job. Return the kind of wait and the queue of each job."""
    db = database()

    def write(picked: str, **params: Any) -> list[Row]:
        return db.write(*give_lines_to(db, picked), planner=PLANNER, read_committed=True, **params)

    first = first_behind(db, refused)
    places = write_picked(first, write, refused, "turn in its line", lines=list(lines))
    notify.waiting(db, places)
    return places


def first_behind(db: Database, refused: RefusedJobs | None) -> str:
    """A query that locks the first job of each free line in the list `lines`."""
    return f"""
        SELECT id FROM leasejobs_job
        WHERE {db.among("id", next_jobs(db))} AND behind AND {not_skipped(db, refused)}
        {db.lock("FOR NO KEY UPDATE SKIP LOCKED")}"""


def give_lines_to(db: Database, picked: str) -> list[str]:
    """The statements of `advance`. The time behind others is no part of a job's age."""
    limit_key = limit_or_turn("line_limit_key")
    update = f"""
        WITH picked AS MATERIALIZED ({picked})
        UPDATE leasejobs_job SET
            behind = false, limit_key = {limit_key},
            state = CASE WHEN state = 'blocked' AND {limit_key} IS NULL THEN 'ready' ELSE state END,
            due_at = {db.greatest}(due_at, {db.now})
        WHERE {db.among("id", "SELECT id FROM picked")}
        RETURNING {KIND}, queue"""
    # With a late commit between their snapshots, two workers would each find another first job.
    # The lock is a statement of its own, so that the update sees what committed during the wait.
    return [*db.advisory_lock(_LOCK_SPACE, "0"), update]

"""What monitoring reads about lines and turns. Nothing here writes, or grows with the job table."""

from typing import NamedTuple

from django_leasejobs.db import database
from django_leasejobs.db.planner import NO_JIT, STOP_EARLY

from . import lines
from .fragments import IN_LINE, IN_TURNS
from .reports import Head, head_columns

# With a limit that it cannot see, the planner walks the index and stops there.
_CAP = "LIMIT (SELECT CAST(%(cap)s AS bigint))"
_PLANNER = STOP_EARLY + NO_JIT
_MAX_DEAD = 10_000


class DeadHolder(NamedTuple):
    """A dead job that holds its line."""

    job_id: int
    letter_id: int
    name: str
    queue: str
    waiting: int


def _count(condition: str, order: str) -> str:
    return f"""(SELECT count(*) FROM (
        SELECT 1 FROM leasejobs_job WHERE {condition} ORDER BY {order} {_CAP}) AS counted)"""


def _behind(line: str, condition: str = "true") -> str:
    # With `behind` in the order, the primary key cannot answer.
    return _count(f"{IN_LINE} AND line = {line} AND behind > false AND {condition}", "behind, id")


def dead_holders(most: int, cap: int) -> list[DeadHolder]:
    """The oldest dead jobs that others wait behind. Those others are counted up to `cap`."""
    statement = f"""
        WITH dead AS MATERIALIZED (
            SELECT id AS dead_id, name, queue, line AS own_line, (
                SELECT id FROM leasejobs_deadletter
                WHERE job_id = job.id AND token = job.token AND resolution || '' = '') AS letter
            FROM leasejobs_job AS job WHERE state = 'dead' AND NOT behind
            ORDER BY finished_at LIMIT {_MAX_DEAD})
        SELECT dead_id, letter, name, queue, {_behind("own_line")} FROM dead
        WHERE letter IS NOT NULL AND (
            SELECT behind FROM leasejobs_job WHERE {IN_LINE} AND line = own_line
            ORDER BY behind DESC LIMIT 1)
        LIMIT %(most)s"""
    rows = database().read(statement, most=most, cap=cap, planner=_PLANNER)
    return [DeadHolder(*row) for row in rows]


def first_of(line: str) -> int | None:
    """The job that holds a line, or that gets it next."""
    first: int | None = database().value(f"SELECT ({lines.first_in('%(line)s')})", line=line)
    return first


def count_behind(line: str, before: int, cap: int) -> int:
    """How many jobs with an id under `before` wait in a line, counted up to `cap`."""
    statement = f"SELECT {_behind('%(line)s', 'id < %(before)s')}"
    return int(database().value(statement, line=line, before=before, cap=cap, planner=_PLANNER))


def first_in_free_lines(most_lines: int) -> list[Head]:
    """The due jobs that wait only for a worker to give them their lines."""
    db = database()
    if not (free := lines.page("", most_lines).free):
        return []
    statement = f"""
        SELECT {head_columns(db)} FROM leasejobs_job
        WHERE {db.among("id", lines.next_jobs(db))}
          AND finished_at IS NULL AND coalesce(due_at <= {db.now}, false)"""
    return [Head(*row) for row in db.read(statement, lines=free, planner=_PLANNER)]


def ahead_in_turn(job_id: int, cap: int) -> int:
    """How many jobs of a fair job's own value and priority will start before it, up to `cap`."""
    own = "(SELECT {} FROM leasejobs_job WHERE id = %(id)s)".format
    columns = ("limit_key", "queue", "priority", "turn_key", "turn_subkey")
    same = " AND ".join(f"{column} = {own(column)}" for column in columns)
    before = f"{IN_TURNS} AND apart = false AND {same} AND (run_at, id) < ({own('run_at')}, %(id)s)"
    statement = f"SELECT {_count(before, 'run_at, id')}"
    return int(database().value(statement, id=job_id, cap=cap, planner=_PLANNER))

"""Pieces of SQL that several statements share. Each matches an index of the job table."""

from django_leasejobs.values.states import QUEUED
from django_leasejobs.values.waits import LINE, TURN

# The order in which a queue's jobs start.
ORDER = "priority * -1, run_at, id"
# The state in which a job waits once it is due.
DUE_STATE = "CASE WHEN limit_key IS NULL THEN 'ready' ELSE 'blocked' END"
# The condition of the index leasejobs_job_waiting, which SQLite wants word for word.
IS_WAITING = f"state IN {QUEUED!r} AND due_at IS NOT NULL"
# The conditions of leasejobs_job_line and leasejobs_job_turn. With BETWEEN in place of =, the
# planner cannot choose the index of all blocked jobs.
IN_LINE = "behind IS NOT NULL AND NOT (state IN ('done', 'cancelled'))"
IN_TURNS = "state BETWEEN 'blocked' AND 'blocked' AND turn_key IS NOT NULL"
BLOCKED = "state = 'blocked' AND queue = %(queue)s"
# The name under which workers look for a job: see `values.waits.kind_of_wait`.
KIND = f"""CASE WHEN limit_key = '{LINE}' THEN 'line'
    WHEN state = 'blocked' AND limit_key = '{TURN}' THEN 'fair' ELSE state END"""


def limit_or_turn(limit_key: str, turn_key: str = "turn_key") -> str:
    """The limit key of a job that is not behind in a line, given the key of its limit, if any."""
    return f"coalesce({limit_key}, CASE WHEN {turn_key} IS NOT NULL THEN '{TURN}' END)"


def distinct(name: str, column: str, condition: str, after: str = "''") -> str:
    """A recursive CTE `name(value)` of a job column's values, at one index lookup for each.

    It ends with a NULL. An index must lead with the column, after any that `condition` fixes.
    """
    # Not min(), which reads every row when statistics say that there are none.
    where, first = f"FROM leasejobs_job WHERE {condition}", f"ORDER BY {column} LIMIT 1"
    return f"""{name} (value) AS (
        SELECT (SELECT {column} {where} AND {column} > {after} {first})
        UNION ALL
        SELECT (SELECT {column} {where} AND {column} > {name}.value {first})
        FROM {name} WHERE {name}.value IS NOT NULL)"""

"""Finding the limits under which jobs wait. `limits` claims those jobs."""

from collections.abc import Collection
from typing import Any, NamedTuple

from django_leasejobs.db import database
from django_leasejobs.db.planner import KEEP_PLAN, STOP_EARLY

from .fragments import BLOCKED, IN_TURNS, IS_WAITING, ORDER, distinct

_PLANNER = STOP_EARLY + KEEP_PLAN
_LATEST_JOBS = 2000
_FIRST = f"FROM leasejobs_job WHERE {BLOCKED} AND limit_key = value ORDER BY {ORDER} LIMIT 1"


class WaitingLimit(NamedTuple):
    key: str
    # The losses of its first job, if that job must run isolated.
    losses: int | None = None
    # Whether fair jobs wait under it. The values of a `limit_by` take turns without that.
    has_turns: bool = False


def page(queue: str, after: str, count: int) -> list[WaitingLimit]:
    """The next limit keys that have blocked jobs, in order."""
    keys = f"RECURSIVE {distinct('keys', 'limit_key', BLOCKED, '%(after)s')}"
    return _describe(keys, "value IS NOT NULL", queue=queue, after=after, count=count)


def named(queue: str, keys: Collection[str]) -> list[WaitingLimit]:
    """Those of these limit keys that have blocked jobs."""
    listed = f"keys (value) AS ({database().listed('%(keys)s', 'text')})"
    has_jobs = f"(SELECT id {_FIRST}) IS NOT NULL"
    return _describe(listed, has_jobs, queue=queue, keys=list(keys), count=len(keys))


def latest_keys(queue: str, count: int) -> list[str]:
    """The limit keys of the blocked jobs that became due last."""
    # With BETWEEN in place of =, the planner cannot choose to sort all blocked jobs.
    statement = f"""
        SELECT limit_key FROM (
            SELECT limit_key, due_at FROM leasejobs_job
            WHERE {IS_WAITING} AND queue = %(queue)s AND state BETWEEN 'blocked' AND 'blocked'
            ORDER BY state DESC, due_at DESC LIMIT {_LATEST_JOBS}) AS latest
        GROUP BY limit_key ORDER BY max(due_at) DESC LIMIT %(count)s"""
    rows = database().read(statement, queue=queue, count=count, planner=_PLANNER)
    return [key for (key,) in rows]


def _describe(keys: str, condition: str, /, **params: Any) -> list[WaitingLimit]:
    statement = f"""
        WITH {keys}
        SELECT value, (SELECT CASE WHEN apart THEN losses END {_FIRST}),
            CASE WHEN value LIKE '%% %%' THEN false ELSE (
                SELECT priority FROM leasejobs_job
                WHERE {IN_TURNS} AND apart = false AND limit_key = value AND queue = %(queue)s
                ORDER BY priority DESC LIMIT 1) IS NOT NULL END
        FROM keys WHERE {condition} LIMIT %(count)s"""
    return [WaitingLimit(*row) for row in database().read(statement, planner=_PLANNER, **params)]

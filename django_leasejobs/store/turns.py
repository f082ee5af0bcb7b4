"""Fairness: the values of `turn_key` take turns within a queue, a limit key and a priority.

A worker reads which values are next, at one index lookup for each, and then claims a share of each
one's jobs. Neither step reads the backlog, and an enqueue counts nothing. `turn_key` is the job's
scope, or without one its `fair_by` value. With both, the value is the `turn_subkey`.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from django_leasejobs.db import Database, database
from django_leasejobs.db.base import Row
from django_leasejobs.db.planner import KEEP_PLAN, NO_JIT, STOP_EARLY
from django_leasejobs.values.waits import TURN

from . import limits
from .claim import Claim, ClaimingWorker, lease_picked, may_take
from .fragments import IN_TURNS, ORDER
from .refusals import write_picked
from .tuning import send_claim

# The jobs that have no `turn_key` take their turns together, under this value.
PLAIN = ""
ABOVE_EVERY_PRIORITY = 2**15

_WAITING = f"{IN_TURNS} AND apart = false AND limit_key = %(limit_key)s AND queue = %(queue)s"
# A prepared statement would take it for a smallint, as the column is.
_BELOW = "CAST(%(below)s AS integer)"
_RETURNED = ", turn_key, CASE WHEN scope <> '' THEN turn_subkey END"


class Round(NamedTuple):
    """The highest priority that has jobs, and its values in the order of their turns."""

    priority: int
    values: list[str]


class Served(NamedTuple):
    """The jobs that a claim has leased, by value."""

    claims: dict[str, list[Claim]]
    # For each value that is a scope, the last subkey among its jobs.
    subkeys: dict[str, str]


def next_round(
    worker: ClaimingWorker, queue: str, limit_key: str,
    *, below: int, last_served: Mapping[int, str], count: int,
) -> Round | None:  # fmt: skip
    """Up to `count` values, which follow the priority's `last_served` and then start again.

    Return None if no fair job has a priority under `below`.
    """
    db = database()
    cursors = db.table([(below, ""), *last_served.items()], of_priority="integer", served="text")
    fair = f"FROM leasejobs_job WHERE {_WAITING} AND {may_take(db, worker)}"

    def values(name: str, start: str, condition: str = "true") -> str:
        # The index is read backwards, so a lookup lands behind the entries of finished jobs.
        after = f"(SELECT turn_key {fair} AND priority = level AND {condition} AND turn_key >"
        return f"""{name} (level, last, value, place) AS (
            SELECT level, last, {after} {start} ORDER BY turn_key LIMIT 1), 1 FROM top
            UNION ALL
            SELECT level, last, {after} value ORDER BY turn_key LIMIT 1), place + 1 FROM {name}
            WHERE value IS NOT NULL AND place < %(count)s)"""

    statement = f"""
        WITH RECURSIVE top (level, last) AS MATERIALIZED (
            SELECT priority, coalesce(
                (SELECT served FROM {cursors.sql} WHERE of_priority = priority), '')
            {fair} AND priority < {_BELOW} ORDER BY priority DESC LIMIT 1),
        {values("later", "last")}, {values("earlier", "''", "turn_key <= last")}
        SELECT ({_plain_priority(db, worker, limit_key)}), CAST(NULL AS text) FROM top
        UNION ALL SELECT level, value FROM later WHERE value IS NOT NULL
        UNION ALL SELECT level, '' FROM top
        UNION ALL SELECT level, value FROM earlier WHERE value IS NOT NULL
        LIMIT %(count)s + 2"""
    params = worker.params() | cursors.params
    params["skipped"] = worker.refused.skipped() if worker.refused else []
    params.update(queue=queue, limit_key=limit_key, below=below, count=count)
    if not (rows := db.read(statement, planner=STOP_EARLY + NO_JIT + KEEP_PLAN, **params)):
        return None
    (plain, _), (level, _) = rows[:2]
    if plain is not None and plain > level:
        return Round(plain, [PLAIN])
    return Round(level, [value for _, value in rows[1:] if value or plain == level][:count])


def _plain_priority(db: Database, worker: ClaimingWorker, limit_key: str) -> str:
    """A query for the priority of the first plain job. Under a limit, only if it leads them all."""
    waiting = "'ready'" if limit_key == TURN else "'blocked' AND limit_key = %(limit_key)s"
    return f"""
        SELECT CASE WHEN turn_key IS NULL THEN priority END FROM leasejobs_job
        WHERE state = {waiting} AND NOT apart AND queue = %(queue)s AND {may_take(db, worker)}
          AND priority * -1 > -1 * {_BELOW}
        ORDER BY {ORDER} LIMIT 1"""


def claim_shares(
    worker: ClaimingWorker, queue: str, priority: int, values: Sequence[str],
    subkeys: Mapping[str, str],
    *, share: int, limit: int, request: limits.LimitRequest | None = None,
) -> Served:  # fmt: skip
    """Lease `share` jobs of each value in turn, until there are `limit`, or `request` has no room.

    A scope's share begins at the first job that this worker may take after its entry in `subkeys`.
    """
    db = database()
    rows = db.table(
        [(value, subkeys.get(value), turn) for turn, value in enumerate(values)],
        wanted="text", served="text", turn="integer",
    )  # fmt: skip
    own = f"""{_WAITING} AND priority = %(priority)s AND turn_key = wanted
        AND {may_take(db, worker)}"""
    start = f"""coalesce(CASE WHEN served IS NOT NULL THEN (
        SELECT turn_subkey FROM leasejobs_job WHERE {own} AND turn_subkey > served
        ORDER BY turn_subkey LIMIT 1) END, '')"""
    params = worker.params() | rows.params
    params.update(queue=queue, priority=priority, limit=limit, share=share, limit_key=TURN)
    each, most = "CAST(%(share)s AS integer)", "%(limit)s"
    if request is not None:
        # A parameter, since each text of a statement has a kept plan of its own.
        most, count = limits.room_for_one(db), "CAST(%(count)s AS integer)"
        each = f"{db.least}({each}, ({most} + {count} - 1) / {count})"
        params["count"] = len(values)
    shares = f"(SELECT turn, wanted, {start} AS start, {each} AS room FROM {rows.sql}) AS shares"
    wanted = f"{own} AND turn_subkey >= start"
    picked = f"{db.first_of_each(shares, wanted, 'turn_subkey, run_at, id')} LIMIT {most}"
    if request is not None:
        return _served(limits.lease_within(worker, request, picked, _RETURNED, **params))

    def lease(picked: str, **params: Any) -> list[Row]:
        return send_claim(db, lease_picked(db, picked) + _RETURNED, **params)

    return _served(write_picked(picked, lease, worker.refused, "claim", **params))


def _served(rows: list[Row]) -> Served:
    claims: dict[str, list[Claim]] = defaultdict(list)
    subkeys: dict[str, str] = {}
    for row in sorted(rows):
        claims[row[-2]].append(tuple.__new__(Claim, row[:-2]))
        if row[-1] is not None:
            subkeys[row[-2]] = max(row[-1], subkeys.get(row[-2], ""))
    return Served(claims, subkeys)

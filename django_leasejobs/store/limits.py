"""Limits across workers. A limited job goes from blocked straight to leased, if there is room.

Room is counted from the leases themselves, so whatever ends a lease frees its slot. Two workers
that count at once would both see room, so they take turns under a lock. The lock and the count go
in one message, and so last no longer than the server needs.
"""

import zlib
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from django_leasejobs.db import Database, database
from django_leasejobs.db.base import Row, RowTable
from django_leasejobs.db.planner import KEEP_PLAN, STOP_EARLY

from .claim import Claim, ClaimingWorker, Lease, lease_picked, may_take, to_claims
from .conflicts import Record, write_records
from .fence import lease_table
from .fragments import BLOCKED, ORDER
from .refusals import write_picked
from .tuning import write_joined

_ONE_REQUEST = """(SELECT
    CAST(%(limit_key)s AS text) AS wanted_key, CAST(%(most)s AS integer) AS most,
    CAST(%(max_running)s AS integer) AS max_running, CAST(%(starts)s AS integer) AS starts,
    CAST(%(period)s AS float8) AS period) AS request"""
_LOCK_SPACE = 0x6C6A6F62  # "ljob": separates our advisory locks from the project's
_PLANNER = STOP_EARLY + KEEP_PLAN


class LimitRequest(NamedTuple):
    """How many jobs a worker would take under one limit, and what its code says the limit is."""

    limit_key: str
    most: int
    isolated: bool  # whether to take jobs that must run isolated, or the others
    max_running: int | None
    starts: int | None
    period: float | None


def claim_limited(
    worker: ClaimingWorker, queue: str, requests: Sequence[LimitRequest], limit: int
) -> list[Claim]:
    """Lease up to `limit` blocked jobs, from the earlier requests first, and within every limit."""
    db = database()
    rows = _request_table(db, requests)
    rooms = f"(SELECT turn, wanted_key, isolated, {_room(db)} AS room FROM {rows.sql}) AS rooms"
    wanted = f"limit_key = wanted_key AND apart = isolated AND {may_take(db, worker)}"
    picked = f"{db.first_of_each(rooms, f'{BLOCKED} AND {wanted}', ORDER)} LIMIT %(limit)s"
    return to_claims(_lease(db, worker, requests, rows, picked, queue=queue, limit=limit))


def _room(db: Database) -> str:
    """How many jobs a row of requests may start."""
    running = "SELECT count(*) FROM leasejobs_job WHERE state = 'leased' AND limit_key = wanted_key"
    return f"""{db.greatest}(0, {db.least}(
        most,
        CASE WHEN max_running IS NULL THEN most ELSE max_running - ({running}) END,
        CASE WHEN starts IS NULL THEN most
             ELSE starts - (SELECT count(*) FROM {_recent_starts(db)}) END))"""


def room_for_one(db: Database) -> str:
    """For a query that is passed to `lease_within`: how many jobs it may select."""
    return f"(SELECT {_room(db)} FROM {_ONE_REQUEST})"


def lease_within(
    worker: ClaimingWorker, request: LimitRequest, picked: str, returned: str, /, **params: Any
) -> list[Row]:
    """Lease the jobs that `picked` selects. Each row is a claim, and then `returned`."""
    rows = RowTable(_ONE_REQUEST, request._asdict(), 1)
    return _lease(database(), worker, [request], rows, picked, returned, **params)


def _lease(
    db: Database, worker: ClaimingWorker, requests: Sequence[LimitRequest], rows: RowTable,
    picked: str, returned: str = "", /, **params: Any,
) -> list[Row]:  # fmt: skip
    numbers = f"({db.listed('%(locks)s', 'integer')}) AS locks (number)"
    # The lock is a statement of its own, so that the count sees what committed during the wait.
    before = db.advisory_lock(_LOCK_SPACE, "number", numbers)
    after: list[Record] = []
    if any(request.starts for request in requests):
        # Until its worker says when the job really started, assume the latest that it could.
        starts = f"""
            limit_key, id, token, leased_until, {db.after("%(lease)s + period")}
            FROM {rows.sql} JOIN leasejobs_job ON limit_key = wanted_key AND state = 'leased'
            WHERE starts IS NOT NULL AND leased_by = %(worker)s AND started_at = {db.now}
            ON CONFLICT (job_id, token) DO NOTHING"""
        columns = "limit_key, job_id, token, started_at, counts_until"
        after.append(Record("leasejobs_start", columns, select=starts))
    locks = sorted({zlib.crc32(request.limit_key.encode()) >> 1 for request in requests})
    params |= worker.params() | rows.params | {"locks": locks}

    def lease(picked: str, **params: Any) -> list[Row]:
        statements: list[str | Record] = [*before, lease_picked(db, picked) + returned, *after]
        return write_records(db, *statements, planner=_PLANNER, read_committed=True, **params)

    return write_picked(picked, lease, worker.refused, "claim", **params)


def _request_table(db: Database, requests: Sequence[LimitRequest]) -> RowTable:
    return db.table(
        [(turn, *request) for turn, request in enumerate(requests)],
        turn="integer", wanted_key="text", most="integer", isolated="boolean",
        max_running="integer", starts="integer", period="float8",
    )  # fmt: skip


def _recent_starts(db: Database) -> str:
    return f"leasejobs_start WHERE limit_key = wanted_key AND started_at > {db.after('-period')}"


def seconds_until_room(requests: Sequence[LimitRequest]) -> dict[str, float]:
    """By limit key, how soon a start will stop counting against each rate that has any."""
    db = database()
    rows = _request_table(db, requests)
    oldest = f"(SELECT {db.seconds_until('min(started_at)')} FROM {_recent_starts(db)})"
    statement = f"SELECT wanted_key, {oldest} + period FROM {rows.sql}"
    found = db.read(statement, planner=_PLANNER, **rows.params)
    return {key: float(seconds) for key, seconds in found if seconds is not None}


def confirm_starts(leases: Collection[Lease]) -> None:
    """These jobs have started, so their periods count from now at the latest."""
    db = database()
    _write_starts(db, f"UPDATE leasejobs_start SET started_at = {db.now}", leases)


def forget_starts(leases: Collection[Lease]) -> None:
    """These jobs were released without starting."""
    _write_starts(database(), "DELETE FROM leasejobs_start", leases)


def _write_starts(db: Database, change: str, leases: Collection[Lease]) -> None:
    rows = lease_table(db, leases)
    # The first condition keeps the join from reading every start, whatever statistics say.
    statement = f"""{change} WHERE {db.in_ids("job_id")}
        AND (job_id, token) IN (SELECT job_id, job_token FROM {rows.sql})"""
    write_joined(db, rows, statement, ids=[job_id for job_id, _ in leases])

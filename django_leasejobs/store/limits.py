"""Limits across workers. A limited job goes from blocked straight to leased, if there is room.

Room is counted from the leases themselves, so whatever ends a lease frees its slot. Two workers
that count at once would both see room, so they take turns under a lock. The lock and the count go
in one message, and so last no longer than the server needs.
"""

import math
import zlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

from django_leasejobs.db import Database, database, distinct
from django_leasejobs.db.postgres import Given

from .claim import ORDER, Claim, ClaimingWorker, Lease, claims, lease_picked, may_take
from .leases import given_leases, write_matching

_BLOCKED = "state = 'blocked' AND queue = %(queue)s"
_LOCK_SPACE = 0x6C6A6F62  # "ljob": keeps our advisory locks apart from the project's


class LimitRequest(NamedTuple):
    """How many jobs a worker would take under one limit, and what its code says the limit is."""

    limit_key: str
    most: int
    apart: bool
    max_running: int | None
    starts: int | None
    period: float | None


def waiting_limits(queue: str, after: str, count: int) -> list[tuple[str, int | None]]:
    """The next limit keys that have blocked jobs, in order.

    Each comes with the losses of its first job if that must run apart, and otherwise None.
    """
    return database().read(
        f"""WITH RECURSIVE {distinct("keys", "limit_key", _BLOCKED, "%(after)s")}
            SELECT value, (
                SELECT CASE WHEN apart THEN losses END FROM leasejobs_job
                WHERE {_BLOCKED} AND limit_key = value ORDER BY {ORDER} LIMIT 1)
            FROM keys WHERE value IS NOT NULL LIMIT %(count)s""",
        queue=queue,
        after=after,
        count=count,
    )


def claim_limited(
    claimant: ClaimingWorker, queue: str, asks: Sequence[LimitRequest], limit: int
) -> list[Claim]:
    """Lease up to `limit` blocked jobs, from the earlier asks first, and within every limit."""
    db = database()
    given = _given(db, asks)
    statements = [lease_picked(db, _within_room(db, claimant, given))]
    if any(ask.starts for ask in asks):
        # Until its worker says when the job really started, assume the latest that it could.
        statements.append(f"""
            INSERT INTO leasejobs_start (limit_key, job_id, token, started_at, counts_until)
            SELECT limit_key, id, token, leased_until, {db.after("%(lease)s + period")}
            FROM {given.sql} JOIN leasejobs_job ON limit_key = asked_key AND state = 'leased'
            WHERE starts IS NOT NULL AND leased_by = %(worker)s AND started_at = {db.now}
            ON CONFLICT DO NOTHING""")
    if db.postgres:
        # The count must be a statement of its own, to see what committed during the wait.
        statements.insert(0, f"""
            SELECT pg_advisory_xact_lock({_LOCK_SPACE}, number)
            FROM ({db.listed("%(locks)s", "integer")}) AS locks (number)""")  # fmt: skip
        if not db.connection.in_atomic_block:
            statements.insert(0, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
    locks = sorted({zlib.crc32(ask.limit_key.encode()) >> 1 for ask in asks})
    params = claimant.params() | given.params
    return claims(db.write(*statements, queue=queue, limit=limit, locks=locks, **params))


def _given(db: Database, asks: Sequence[LimitRequest]) -> Given:
    return db.given(
        [(turn, *ask) for turn, ask in enumerate(asks)],
        turn="integer",
        asked_key="text",
        most="integer",
        asked_apart="boolean",
        max_running="integer",
        starts="integer",
        period="float8",
    )


def _recent_starts(db: Database) -> str:
    return f"leasejobs_start WHERE limit_key = asked_key AND started_at > {db.after('-period')}"


def _within_room(db: Database, claimant: ClaimingWorker, given: Given) -> str:
    running = "SELECT count(*) FROM leasejobs_job WHERE state = 'leased' AND limit_key = asked_key"
    room = f"""(
        SELECT turn, asked_key, asked_apart, {db.greatest}(0, {db.least}(
            most,
            CASE WHEN max_running IS NULL THEN most ELSE max_running - ({running}) END,
            CASE WHEN starts IS NULL THEN most
                 ELSE starts - (SELECT count(*) FROM {_recent_starts(db)}) END)) AS room
        FROM {given.sql}) AS asked"""
    waiting = f"""{_BLOCKED} AND limit_key = asked_key AND apart = asked_apart
        AND {may_take(db, claimant)}"""
    if db.postgres:
        return f"""
            SELECT id FROM {room}, LATERAL (
                SELECT id FROM leasejobs_job WHERE {waiting}
                ORDER BY {ORDER} LIMIT room FOR UPDATE SKIP LOCKED) AS first
            LIMIT %(limit)s"""
    return f"""
        SELECT id FROM (
            SELECT id, turn, room, row_number() OVER (PARTITION BY turn ORDER BY {ORDER}) AS place
            FROM {room} JOIN leasejobs_job ON room > 0 AND {waiting})
        WHERE place <= room ORDER BY turn, place LIMIT %(limit)s"""


def seconds_until_room(asks: Sequence[LimitRequest]) -> float:
    """How soon a start will stop counting against one of these rates, if ever."""
    db = database()
    given = _given(db, asks)
    oldest = f"(SELECT {db.seconds_until('min(started_at)')} FROM {_recent_starts(db)})"
    [(seconds,)] = db.read(f"SELECT min({oldest} + period) FROM {given.sql}", **given.params)
    return math.inf if seconds is None else float(seconds)


def confirm_starts(leases: Collection[Lease]) -> None:
    """These jobs have started, so their periods count from now at the latest."""
    db = database()
    _write_starts(db, f"UPDATE leasejobs_start SET started_at = {db.now}", leases)


def forget_starts(leases: Collection[Lease]) -> None:
    """These jobs were handed back without starting."""
    _write_starts(database(), "DELETE FROM leasejobs_start", leases)


def _write_starts(db: Database, change: str, leases: Collection[Lease]) -> None:
    given = given_leases(db, list(leases))
    # The first condition keeps the join from reading every start, whatever statistics say.
    statement = f"""{change} WHERE {db.among("job_id", db.listed("%(ids)s", "bigint"))}
        AND (job_id, token) IN (SELECT job_id, job_token FROM {given.sql})"""
    write_matching(db, given, statement, ids=[job_id for job_id, _ in leases])

"""The claim: ready jobs become leased, each under a token that no one has held before.

It is one statement, because a worker frozen between two would hold a lock rather than a lease.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import BooleanField
from django.db.models.expressions import RawSQL

from django_leasejobs.db import Database, database, from_epoch
from django_leasejobs.db.errors import giving_way
from django_leasejobs.db.session import write_prepared

# A job's id and token.
Lease = tuple[int, int]
# Where a job stands in its queue: negated priority, run_at and id.
Position = tuple[int, float, int]

ORDER = "priority * -1, run_at, id"
SUSPECT_AFTER = 2
# Larger arguments are fetched by the thread that runs the job, so that a claim stays small.
_LARGEST_INLINE = 4096
_LARGE = 40
_TURNS = 0x6C6A7175  # "ljqu": keeps our advisory locks apart from the project's


class Claim(NamedTuple):
    """A leased job. Claims sort in the order that they should start in."""

    rank: int
    run_at: float
    id: int
    token: int
    name: str
    queue: str
    attempt: int
    failures: int
    losses: int
    isolated: bool
    enqueued_at: float
    waited: float
    limit_key: str | None
    meta: str | None
    # None when the job has large arguments or a checkpoint: see `fetch`.
    args: str | None
    kwargs: str | None

    @property
    def lease(self) -> Lease:
        return self.id, self.token

    @property
    def position(self) -> Position:
        return self.rank, self.run_at, self.id


@dataclass
class ClaimingWorker:
    """Who claims, and what its code has turned out not to know."""

    name: str
    lease: float
    unknown_names: set[str] = field(default_factory=set)
    declined_shapes: set[str] = field(default_factory=set)

    def params(self) -> dict[str, Any]:
        return {
            "worker": self.name,
            "lease": self.lease,
            "unknown": list(self.unknown_names),
            "declined": list(self.declined_shapes),
        }


def claim(
    claimant: ClaimingWorker, queue: str, limit: int, after: Position | None = None
) -> list[Claim]:
    """Lease up to `limit` of a queue's first ready jobs, or of those behind `after`."""
    db = database()
    conditions = [may_take(db, claimant), "NOT apart"]
    params = claimant.params()
    if after is not None:
        conditions.append(f"({ORDER}) > (%(rank)s, %(run_at)s, %(id)s)")
        params |= {"rank": after[0], "run_at": from_epoch(after[1]), "id": after[2]}
    return _claim(db, conditions, queue=queue, limit=limit, **params)


def claim_isolated(claimant: ClaimingWorker, queue: str, *, suspect_too: bool) -> list[Claim]:
    """Lease the first job that must have a runner to itself."""
    db = database()
    conditions = [may_take(db, claimant), "apart"]
    if not suspect_too:
        conditions.append(f"losses < {SUSPECT_AFTER}")
    return _claim(db, conditions, queue=queue, limit=1, **claimant.params())


def _claim(db: Database, conditions: list[str], **params: Any) -> list[Claim]:
    ready = _first_ready(db.connection.alias, " AND ".join(conditions))
    statement = lease_picked(db, f"{ready} LIMIT %(limit)s")
    if db.postgres and params["limit"] >= _LARGE and not db.connection.in_atomic_block:
        # Large claims that overlap lock and recheck each other's rows, which costs more than
        # taking turns. A turn lasts only while the server works, and nothing depends on it.
        patience, _ = db.patience(min(params["lease"] / 6, 5))
        turn = f"SELECT pg_advisory_xact_lock({_TURNS}, hashtext(%(queue)s))"
        with giving_way():
            return claims(db.write(*patience, turn, statement, **params))
    return claims(write_prepared(db, statement, **params))


@cache
def _first_ready(alias: str, condition: str) -> str:
    from django_leasejobs.models import Job

    # The state is a literal, or a generic plan would ignore the partial index.
    where = f"state = 'ready' AND queue = %(queue)s AND {condition}"
    ready = (
        Job.objects.using(alias)
        .filter(RawSQL(where, (), output_field=BooleanField()))
        .order_by(RawSQL("priority * -1", ()).asc(), "run_at", "id")
        .select_for_update(skip_locked=True)
        .values("id")
    )
    with transaction.atomic(using=alias):  # Django compiles a locking query only in a transaction.
        return str(ready.query.get_compiler(alias).as_sql()[0])


def may_take(db: Database, claimant: ClaimingWorker) -> str:
    """The condition that the queue is not paused, and the job is not one for newer code."""
    condition = """NOT EXISTS (
        SELECT 1 FROM leasejobs_queue AS paused
        WHERE paused.name = %(queue)s AND paused_at IS NOT NULL)"""
    if claimant.unknown_names:
        condition += f" AND name NOT IN ({db.listed('%(unknown)s')})"
    if claimant.declined_shapes:
        condition += f" AND coalesce(declined, '') NOT IN ({db.listed('%(declined)s')})"
    return condition


def lease_picked(db: Database, picked: str) -> str:
    """The statement that leases the jobs whose ids the query `picked` selects and locks."""
    # Without MATERIALIZED the query may run again for each row, and take more than its LIMIT.
    return f"""
        WITH picked AS MATERIALIZED ({picked})
        UPDATE leasejobs_job SET
            state = 'leased', token = token + 1, attempts = attempts + 1,
            leased_by = %(worker)s, leased_until = {db.after("%(lease)s")}, started_at = {db.now},
            key_held = key_held AND key_until <> 'started'
        WHERE {db.among("id", "SELECT id FROM picked")}
        RETURNING {claim_columns(db)}"""


def claim_columns(db: Database) -> str:
    size = f"{db.size('args')} + {db.size('kwargs')}"
    # Not IS NULL, which SQLite 3.40 gets wrong in RETURNING.
    inline = f"coalesce(checkpoint, '') = '' AND {size} <= {_LARGEST_INLINE}"
    return f"""
        -priority, {db.epoch("run_at")}, id, token, name, queue, attempts, failures, losses, apart,
        {db.epoch("enqueued_at")}, -{db.seconds_until("due_at")}, limit_key, meta,
        CASE WHEN {inline} THEN args END, CASE WHEN {inline} THEN kwargs END"""


def claims(rows: Iterable[tuple[Any, ...]]) -> list[Claim]:
    return [tuple.__new__(Claim, row) for row in sorted(rows)]


def fetch(job_id: int) -> tuple[str, str, str | None] | None:
    """The encoded args, kwargs and checkpoint that a claim left out."""
    rows = database().read(
        "SELECT args, kwargs, checkpoint FROM leasejobs_job WHERE id = %(id)s", id=job_id
    )
    return rows[0] if rows else None


def claim_by_id(claimant: ClaimingWorker, job_id: int) -> list[Claim]:
    """Lease the job if it is waiting, whatever its time, its queue and its limits."""
    db = database()
    picked = f"""
        SELECT id FROM leasejobs_job
        WHERE id = %(id)s AND state IN ('scheduled', 'blocked', 'ready') {db.lock()}"""
    return claims(db.write(lease_picked(db, picked), id=job_id, **claimant.params()))

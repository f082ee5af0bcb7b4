"""The claim: ready jobs become leased, each under a token that no one has held before.

It is one statement, because a worker frozen between two would hold a lock rather than a lease.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from django_leasejobs.db import Database, database, from_epoch
from django_leasejobs.db.base import Row
from django_leasejobs.db.piggyback import Piggyback
from django_leasejobs.values.states import QUEUED
from django_leasejobs.values.waits import TURN

from .fragments import IN_TURNS, ORDER
from .refusals import RefusedJobs, not_skipped, write_picked
from .tuning import send_claim

# A job's id and token.
Lease = tuple[int, int]
# A job's place in its queue: negated priority, run_at and id.
Position = tuple[int, float, int]
# Before every job, since a priority is a smallint.
_HEAD: Position = (-(2**15), 0.0, 0)

# After this many attempts whose process died, a job is a suspect: see `execution.blame`.
SUSPECT_AFTER = 2
# Larger arguments are fetched by the thread that runs the job, so that a claim stays small.
_LARGEST_INLINE = 4096
# The state is a literal, or a prepared plan could not use the partial index of ready jobs.
_READY, _READY_APART = "state = 'ready' AND NOT apart", "state = 'ready' AND apart"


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
    # None when the job has large arguments, a checkpoint or steps: see `fetch`.
    args: str | None
    kwargs: str | None
    # The job must store its start before its handler is called, and has not: see `leases.start`.
    start_pending: bool = False
    # The line of an ordered job: see `lines`.
    line: str | None = None
    # How many enqueues a debounced job stood for when it was claimed, and otherwise 0.
    debounce_count: int = 0
    has_on_dead: bool = False

    @property
    def lease(self) -> Lease:
        return self.id, self.token

    @property
    def position(self) -> Position:
        return self.rank, self.run_at, self.id

    @property
    def must_not_overlap(self) -> bool:
        """Whether it must stop with its lease, since its successor may not run beside it."""
        return self.limit_key is not None or self.line is not None or self.debounce_count > 0


# Tuning: `Claim.lease` without a call in Python.
lease_of: Callable[[Claim], Lease] = attrgetter("id", "token")


@dataclass
class ClaimingWorker:
    """The claiming worker, and the handlers and shapes of call that it cannot run."""

    name: str
    lease: float
    unknown_names: set[str] = field(default_factory=set)
    declined_shapes: set[str] = field(default_factory=set)
    # Where to put the jobs whose claim the database refuses. With None, the claim raises.
    refused: RefusedJobs | None = None
    # If there are any, it takes only the jobs of these handlers.
    only_names: frozenset[str] = frozenset()
    # What its next claim takes along: see `hand_over`.
    piggyback: Piggyback = field(default_factory=Piggyback)

    def params(self) -> dict[str, Any]:
        unknown, declined = list(self.unknown_names), list(self.declined_shapes)
        return {
            "worker": self.name,
            "lease": self.lease,
            "unknown": unknown,
            "declined": declined,
            "only": list(self.only_names),
            "piggyback": self.piggyback,
        }


def claim(
    worker: ClaimingWorker, queue: str, limit: int, after: Position | None = None
) -> list[Claim]:
    """Lease up to `limit` of a queue's first ready jobs, or of those behind `after`."""
    if after is None:
        return _claim(worker, _READY, queue=queue, limit=limit)
    rank, run_at, job_id = after
    behind = f"{_READY} AND ({ORDER}) > (%(rank)s, %(run_at)s, %(id)s)"
    position = {"rank": rank, "run_at": from_epoch(run_at), "id": job_id}
    return _claim(worker, behind, queue=queue, limit=limit, **position)


def claim_from_each(
    worker: ClaimingWorker, queues: Mapping[str, Position | None], share: int
) -> list[Claim]:
    """`claim` for many queues at once, each with its `after`."""
    db = database()
    starts = enumerate((queue, after or _HEAD) for queue, after in queues.items())
    rows = db.table(
        [(n, queue, share, rank, from_epoch(at), id_) for n, (queue, (rank, at, id_)) in starts],
        turn="integer", wanted="text", room="integer",
        last_rank="integer", last_run_at="timestamptz", last_id="bigint",
    )  # fmt: skip
    behind = f"""{_READY} AND queue = wanted AND ({ORDER}) > (last_rank, last_run_at, last_id)
        AND {may_take(db, worker, "wanted")}"""
    picked = db.first_of_each(rows.sql, behind, ORDER)
    return _lease(db, worker, picked, queue="", limit=share * len(queues), **rows.params)


def claim_at(worker: ClaimingWorker, queue: str, limit: int, priority: int) -> list[Claim]:
    """Lease up to `limit` of a queue's first ready jobs that have this priority."""
    condition = f"{_READY} AND priority * -1 = %(rank)s"
    return _claim(worker, condition, queue=queue, limit=limit, rank=-priority)


def claim_isolated(
    worker: ClaimingWorker, queue: str, *, suspect_too: bool, fair: bool = False
) -> list[Claim]:
    """Lease the first job that must have a runner to itself. The column for that is `apart`."""
    waiting = f"{IN_TURNS} AND apart = true AND limit_key = '{TURN}'" if fair else _READY_APART
    condition = waiting if suspect_too else f"{waiting} AND losses < {SUSPECT_AFTER}"
    return _claim(worker, condition, queue=queue, limit=1)


def _claim(worker: ClaimingWorker, condition: str, **params: Any) -> list[Claim]:
    db = database()
    first_ready = f"""
        SELECT id FROM leasejobs_job
        WHERE {condition} AND queue = %(queue)s AND {may_take(db, worker)}
        ORDER BY {ORDER} LIMIT %(limit)s {db.lock("FOR UPDATE SKIP LOCKED")}"""
    return _lease(db, worker, first_ready, **params)


def _lease(db: Database, worker: ClaimingWorker, picked: str, /, **params: Any) -> list[Claim]:
    def lease(picked: str, **params: Any) -> list[Row]:
        return send_claim(db, lease_picked(db, picked), **params)

    params |= worker.params()
    return to_claims(write_picked(picked, lease, worker.refused, "claim", **params))


def lease_picked(db: Database, picked: str) -> str:
    """The statement that leases the jobs whose ids the query `picked` selects and locks."""
    # Without MATERIALIZED the query may run again for each row, and take more than its LIMIT.
    return f"""
        WITH picked AS MATERIALIZED ({picked})
        UPDATE leasejobs_job SET
            state = 'leased', token = token + 1, attempts = attempts + 1,
            leased_by = %(worker)s, leased_until = {db.after("%(lease)s")}, started_at = {db.now},
            unstarted_token = CASE WHEN apart OR (key_held AND key_until = 'started')
                                     OR debounce_count > 0 OR expires_at IS NOT NULL
                                   THEN token + 1 END
        WHERE {db.among("id", "SELECT id FROM picked")}
        RETURNING {claim_columns(db)}"""


def may_take(db: Database, worker: ClaimingWorker, queue: str = "%(queue)s") -> str:
    """The condition that the queue is not paused, and the job is not one for newer code."""
    condition = f"""{not_skipped(db, worker.refused)} AND NOT EXISTS (
        SELECT 1 FROM leasejobs_queue AS paused
        WHERE paused.name = {queue} AND paused_at IS NOT NULL)"""
    if worker.unknown_names:
        condition += f" AND name NOT IN ({db.listed('%(unknown)s', 'text')})"
    if worker.only_names:
        condition += f" AND name IN ({db.listed('%(only)s', 'text')})"
    if worker.declined_shapes:
        condition += f" AND coalesce(declined, '') NOT IN ({db.listed('%(declined)s', 'text')})"
    return condition


def claim_columns(db: Database) -> str:
    """The SQL for the fields of a Claim."""
    size = f"{db.size('args')} + {db.size('kwargs')}"
    # Not IS NULL, which SQLite 3.40 gets wrong in RETURNING.
    inline = f"coalesce(workflow, checkpoint, '') = '' AND {size} <= {_LARGEST_INLINE}"
    return f"""
        -priority, {db.epoch("run_at")}, id, token, name, queue, attempts, failures, losses, apart,
        {db.epoch("enqueued_at")}, -{db.seconds_until("due_at")},
        nullif(limit_key, '{TURN}'), meta,
        CASE WHEN {inline} THEN args END, CASE WHEN {inline} THEN kwargs END,
        coalesce(unstarted_token, 0) = token, line, coalesce(debounce_count, 0),
        coalesce({db.size("on_dead")}, 0) > 0"""


def to_claims(rows: Iterable[Row]) -> list[Claim]:
    return [tuple.__new__(Claim, row) for row in sorted(rows)]


def fetch(job_id: int) -> tuple[str, str, str | None, str | None] | None:
    """The encoded args, kwargs and checkpoint that a claim left out, and `workflow`."""
    statement = "SELECT args, kwargs, checkpoint, workflow FROM leasejobs_job WHERE id = %(id)s"
    return next(iter(database().read(statement, id=job_id)), None)


def claim_by_id(worker: ClaimingWorker, job_id: int) -> list[Claim]:
    """Lease the job if it is waiting, whatever its time, its queue and its limits."""
    db = database()
    picked = f"""
        SELECT id FROM leasejobs_job WHERE id = %(id)s AND state IN {QUEUED!r}
        {db.lock("FOR NO KEY UPDATE SKIP LOCKED")}"""
    return to_claims(db.write(lease_picked(db, picked), id=job_id, **worker.params()))

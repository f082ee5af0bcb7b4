"""What monitoring reads about waiting jobs. No statement here grows with the job table."""

from collections.abc import Mapping
from typing import NamedTuple

from django_leasejobs.db import Database, database, distinct
from django_leasejobs.store.claim import ORDER

# The condition of leasejobs_job_waiting, which SQLite wants word for word. A state is then given
# as a value that the planner cannot see, so that no other partial index is a candidate.
_WAITING = "state IN ('scheduled', 'blocked', 'ready') AND due_at IS NOT NULL"
_STATES = "states (of_state) AS MATERIALIZED (VALUES ('scheduled'), ('blocked'), ('ready'))"
_MOST_LIMITS = 100


class Head(NamedTuple):
    """A job that stands first in some order. Instants are seconds since the epoch."""

    id: int
    queue: str
    state: str
    name: str
    declined: str | None
    due_at: float
    started_at: float | None


def _head_columns(db: Database) -> str:
    due = db.epoch("coalesce(leased_until, due_at)")
    return f"id, queue, state, name, declined, {due}, {db.epoch('started_at')}"


def heads() -> list[Head]:
    """For each queue, the job that is due first in each state, and the first lease to expire."""
    db = database()
    first = f"""
        SELECT (SELECT id FROM leasejobs_job
                WHERE {_WAITING} AND queue = value AND state = of_state ORDER BY due_at LIMIT 1)
        FROM queues, states WHERE value IS NOT NULL
        UNION ALL
        SELECT id FROM (
            SELECT id, row_number() OVER (PARTITION BY queue ORDER BY leased_until) AS place
            FROM leasejobs_job WHERE state = 'leased' AND leased_until < {db.now}) AS expired
        WHERE place = 1"""
    rows = db.read(f"""
        WITH RECURSIVE {distinct("queues", "queue", _WAITING)}, {_STATES}
        SELECT {_head_columns(db)} FROM leasejobs_job WHERE {db.among("id", first)}""")
    return [Head(*row) for row in rows]


def limit_heads(queue: str) -> list[Head]:
    """The first blocked job of each handler in a queue, as far as a hundred probes find them."""
    db = database()
    blocked = "FROM leasejobs_job WHERE state = 'blocked' AND queue = %(queue)s"
    first = f"ORDER BY limit_key, {ORDER} LIMIT 1"
    # A limit key is the handler's name and a value, so this leaps over most of a handler's keys.
    beyond = f"""(
        SELECT {db.greatest}(limit_key, name || ' zzzzzzzz') FROM leasejobs_job
        WHERE id = job_id)"""
    rows = db.read(
        f"""WITH RECURSIVE found (job_id, probes) AS (
                SELECT (SELECT id {blocked} {first}), 1
                UNION ALL
                SELECT (SELECT id {blocked} AND limit_key > {beyond} {first}), probes + 1
                FROM found WHERE job_id IS NOT NULL AND probes < {_MOST_LIMITS})
            SELECT {_head_columns(db)} FROM leasejobs_job
            WHERE {db.among("id", "SELECT job_id FROM found")}""",
        queue=queue,
    )
    return [Head(*row) for row in rows]


def _up_to(cap: str, condition: str, order: str = "due_at") -> str:
    # With an order, and a limit that it cannot see, the planner walks the index and stops there.
    return f"""(SELECT count(*) FROM (
        SELECT 1 FROM leasejobs_job WHERE {condition}
        ORDER BY {order} LIMIT (SELECT CAST({cap} AS bigint))) AS counted)"""


def counts(cap: int) -> list[tuple[str, str, int]]:
    """Each (queue, state, count) of waiting jobs, counted up to `cap`."""
    db = database()
    count = _up_to("%(cap)s", f"{_WAITING} AND queue = value AND state = of_state")
    statement = f"""
        WITH RECURSIVE {distinct("queues", "queue", _WAITING)}, {_STATES}
        SELECT value, of_state, {count} FROM queues, states WHERE value IS NOT NULL"""
    if not db.postgres:
        return db.read(statement, cap=cap)
    # The planner expects a hundred queues, and would compile for far longer than it then counts.
    return db.write("SELECT set_config('jit', 'off', true)", statement, cap=cap)


def estimate(queue: str, state: str) -> int:
    """How many such jobs the planner's statistics expect. SQLite has none, and gives 0."""
    db = database()
    if not db.postgres:
        return 0
    [(plans,)] = db.read(
        """EXPLAIN (FORMAT JSON)
           SELECT 1 FROM leasejobs_job WHERE queue = %(queue)s AND state = %(state)s""",
        queue=queue,
        state=state,
    )
    return int(plans[0]["Plan"]["Plan Rows"])


def depths(caps: Mapping[str, int]) -> dict[str, int]:
    """How many jobs are due and not blocked in each queue. Counting stops at about its cap."""
    db = database()
    due = f"{_WAITING} AND queue = %(queue)s AND state = of_state AND due_at <= {db.now}"
    statement = f"""
        WITH {_STATES}
        SELECT sum({_up_to("%(cap)s", due)}) FROM states WHERE of_state <> 'blocked'"""
    return {q: int(db.read(statement, queue=q, cap=cap)[0][0]) for q, cap in caps.items()}


def ahead_of(job_id: int, cap: int) -> int:
    """How many jobs stand before a ready or blocked one in its line, counted up to `cap`."""
    db = database()
    rows = db.read("SELECT state, apart FROM leasejobs_job WHERE id = %(id)s", id=job_id)
    if not rows:
        return 0
    own = "(SELECT {} FROM leasejobs_job WHERE id = %(id)s)".format
    if rows[0][0] == "blocked":
        line = f"state = 'blocked' AND limit_key = {own('limit_key')}"
    else:
        line = f"state = 'ready' AND {'apart' if rows[0][1] else 'NOT apart'}"
    position = ", ".join(map(own, ORDER.split(", ")))
    before = f"{line} AND queue = {own('queue')} AND ({ORDER}) < ({position})"
    return int(db.read(f"SELECT {_up_to('%(cap)s', before, ORDER)}", id=job_id, cap=cap)[0][0])


def leases() -> list[tuple[str, str, int, int]]:
    """Each (queue, worker, leases that hold, leases that have expired)."""
    db = database()
    return db.read(f"""
        SELECT queue, leased_by, count(*) FILTER (WHERE leased_until >= {db.now}),
            count(*) FILTER (WHERE leased_until < {db.now})
        FROM leasejobs_job WHERE state = 'leased' GROUP BY queue, leased_by""")


def open_letters(cap: int) -> dict[str, int]:
    """Open dead letters by queue, among the first `cap`."""
    statement = """
        SELECT queue, count(*) FROM (
            SELECT queue FROM leasejobs_deadletter WHERE closed_at IS NULL
            ORDER BY cause LIMIT %(cap)s) AS letters
        GROUP BY queue"""
    return dict(database().read(statement, cap=cap))


def deaths_last_hour(cap: int) -> dict[str, int]:
    """The last hour's dead letters by queue, open or not, among the latest `cap`."""
    db = database()
    statement = f"""
        SELECT queue, count(*) FROM (
            SELECT queue FROM leasejobs_deadletter WHERE died_at > {db.after("-3600")}
            ORDER BY died_at DESC LIMIT %(cap)s) AS letters
        GROUP BY queue"""
    return dict(db.read(statement, cap=cap))


def recent_queues() -> list[str]:
    """The queues in which a job has ended in the last two days."""
    rows = database().read(
        """SELECT DISTINCT queue FROM leasejobs_total
           WHERE span = 'hour' AND measure = 'run_count'"""
    )
    return [queue for (queue,) in rows]


def used_queues() -> list[str]:
    """The queues in which a job waits or runs, or has ever run."""
    rows = database().read(f"""
        WITH RECURSIVE {distinct("queues", "queue", _WAITING)}
        SELECT value FROM queues WHERE value IS NOT NULL
        UNION SELECT queue FROM leasejobs_job WHERE state = 'leased'
        UNION SELECT queue FROM leasejobs_total WHERE span = 'ever' AND measure = 'run_count'""")
    return [queue for (queue,) in rows]


def worker_kinds() -> list[tuple[str | None, str, float, float | None]]:
    """Workers that serve the same queues and know the same handlers, taken together.

    Each row has the two encoded lists, until when the last of them was or is live, and when the
    newest live one started.
    """
    db = database()
    newest = f"max(CASE WHEN expires_at > {db.now} THEN started_at END)"
    return db.read(f"""
        SELECT queues, handlers, {db.epoch("max(expires_at)")}, {db.epoch(newest)}
        FROM leasejobs_worker GROUP BY queues, handlers""")


def oldest_snapshot(seconds: float, transactions: int) -> tuple[object, ...] | None:
    """What has kept vacuum waiting longest, if for `seconds`, or else for so many transactions.

    The row is (kind, name, pid, user, state, seconds, transactions). PostgreSQL hides the start
    and the state of other users' sessions, and a slot has neither.
    """
    db = database()
    if not db.postgres:
        return None
    rows = db.read(
        f"""SELECT kind, name, pid, usename, state, -{db.seconds_until("began")}, behind FROM (
                SELECT 'session', application_name, pid, usename, state, xact_start,
                    greatest(age(backend_xmin), age(backend_xid))
                FROM pg_stat_activity
                WHERE pid <> pg_backend_pid() AND backend_type IS DISTINCT FROM 'autovacuum worker'
                  AND (datname = current_database() OR datname IS NULL OR backend_xid IS NOT NULL)
                UNION ALL
                SELECT 'prepared', gid, NULL, owner, NULL, prepared, age(transaction)
                FROM pg_prepared_xacts
                UNION ALL
                SELECT 'slot', CAST(slot_name AS text), active_pid, NULL, NULL, NULL, age(xmin)
                FROM pg_replication_slots
            ) AS holders (kind, name, pid, usename, state, began, behind)
            WHERE behind IS NOT NULL
              AND coalesce(began < {db.after("-CAST(%(seconds)s AS float8)")}, behind > %(behind)s)
            ORDER BY behind DESC, began LIMIT 1""",
        seconds=seconds,
        behind=transactions,
    )
    return rows[0] if rows else None

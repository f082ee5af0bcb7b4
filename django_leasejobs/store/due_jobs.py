"""What monitoring reads to tell the jobs that lack a thread from those that a limit holds.

Nothing here writes, or grows with the job table. Instants are seconds since the epoch.
"""

from collections.abc import Collection, Mapping

from django_leasejobs.db import database
from django_leasejobs.db.planner import NO_JIT, STOP_EARLY

from .fragments import IS_WAITING, ORDER, distinct
from .reports import Head, head_columns

_BLOCKED = "state = 'blocked' AND queue = %(queue)s"
# With a limit that it cannot see, the planner walks the index and stops there.
_CAP = "LIMIT (SELECT CAST(%(cap)s AS bigint))"
_PLANNER = STOP_EARLY + NO_JIT


def by_limit(queue: str, state: str, cap: int) -> list[tuple[Head, int]]:
    """Group a state's oldest `cap` due jobs by limit key. Return each group's oldest and size."""
    db = database()
    # The planner cannot see the state, so only IS_WAITING selects an index.
    statement = f"""
        WITH states (of_state) AS MATERIALIZED (VALUES (%(state)s))
        SELECT {head_columns(db)}, size FROM (
            SELECT *, count(*) OVER (PARTITION BY limit_key) AS size,
                row_number() OVER (PARTITION BY limit_key ORDER BY due_at, id) AS place
            FROM (
                SELECT id, queue, state, name, declined, leased_until, due_at, started_at, limit_key
                FROM leasejobs_job
                WHERE {IS_WAITING} AND queue = %(queue)s AND state = (SELECT of_state FROM states)
                    AND due_at <= {db.now}
                ORDER BY due_at {_CAP}) AS oldest) AS ranked
        WHERE place = 1"""
    rows = db.read(statement, queue=queue, state=state, cap=cap, planner=_PLANNER)
    return [(Head(*row[:-1]), row[-1]) for row in rows]


def blocked_keys(queue: str, after: str, cap: int) -> list[str]:
    """The next limit keys that have blocked jobs, in order."""
    statement = f"""
        WITH RECURSIVE {distinct("keys", "limit_key", _BLOCKED, "%(after)s")}
        SELECT value FROM keys WHERE value IS NOT NULL LIMIT %(cap)s"""
    rows = database().read(statement, queue=queue, after=after, cap=cap, planner=_PLANNER)
    return [key for (key,) in rows]


def first_blocked(queue: str, keys: Collection[str]) -> list[Head]:
    """The next job to start under each of these limit keys."""
    db = database()
    rows = db.table([(key,) for key in keys], wanted_key="text")
    first = f"""
        SELECT (SELECT id FROM leasejobs_job WHERE {_BLOCKED} AND limit_key = wanted_key
                ORDER BY {ORDER} LIMIT 1)
        FROM {rows.sql}"""
    statement = f"SELECT {head_columns(db)} FROM leasejobs_job WHERE {db.among('id', first)}"
    return [Head(*row) for row in db.read(statement, queue=queue, planner=_PLANNER, **rows.params)]


def count_blocked(queue: str, keys: Collection[str], cap: int) -> dict[str, int]:
    """How many jobs are blocked under each of these limit keys, counted up to `cap`."""
    db = database()
    rows = db.table([(key,) for key in keys], wanted_key="text")
    statement = f"""
        SELECT wanted_key, (SELECT count(*) FROM (
            SELECT 1 FROM leasejobs_job WHERE {_BLOCKED} AND limit_key = wanted_key
            ORDER BY {ORDER} {_CAP}) AS counted)
        FROM {rows.sql}"""
    return dict(db.read(statement, queue=queue, cap=cap, planner=_PLANNER, **rows.params))


def limited_leases() -> list[tuple[str, float | None]]:
    """The limit key and the start of each lease that counts against a limit."""
    db = database()
    statement = f"""
        SELECT limit_key, {db.epoch("started_at")} FROM leasejobs_job
        WHERE state = 'leased' AND limit_key IS NOT NULL"""
    return db.read(statement, planner=_PLANNER)


def count_starts(periods: Mapping[str, float]) -> dict[str, int]:
    """For each limit key, how many jobs have started within its period."""
    db = database()
    rows = db.table(list(periods.items()), wanted_key="text", period="float8")
    statement = f"""
        SELECT wanted_key, (
            SELECT count(*) FROM leasejobs_start
            WHERE limit_key = wanted_key AND started_at > {db.after("-period")})
        FROM {rows.sql}"""
    return dict(db.read(statement, planner=_PLANNER, **rows.params))


def starts(keys: Collection[str], cap: int) -> list[tuple[str, float]]:
    """The latest starts under these limit keys that have not been pruned."""
    db = database()
    statement = f"""
        SELECT limit_key, {db.epoch("started_at")} FROM leasejobs_start
        WHERE {db.among("limit_key", db.listed("%(keys)s", "text"))}
        ORDER BY started_at DESC {_CAP}"""
    return db.read(statement, keys=list(keys), cap=cap, planner=_PLANNER)


def ended_attempts(cap: int) -> list[tuple[str, float, float]]:
    """The limit key, start and end of the limited attempts among those that ended last.

    No index finds these by limit key, so this reads the latest `cap` of each way to end.
    """
    db = database()
    jobs = "SELECT limit_key, started_at, finished_at AS ended_at FROM leasejobs_job"
    prunable = f"{jobs} WHERE NOT key_held AND state IN ('done', 'cancelled') AND state ="
    failures = """
        SELECT (SELECT limit_key FROM leasejobs_job WHERE id = job_id) AS limit_key,
            started_at, failed_at AS ended_at
        FROM leasejobs_failure ORDER BY id DESC"""
    sources = (
        f"{prunable} 'done' ORDER BY finished_at DESC",
        f"{prunable} 'cancelled' ORDER BY finished_at DESC",
        f"{jobs} WHERE key_expires_at IS NOT NULL ORDER BY key_expires_at DESC",
        failures,
    )
    statement = " UNION ALL ".join(
        f"""SELECT limit_key, {db.epoch("started_at")}, {db.epoch("ended_at")}
            FROM ({source} {_CAP}) AS latest
            WHERE limit_key IS NOT NULL AND started_at IS NOT NULL AND ended_at IS NOT NULL"""
        for source in sources
    )
    return db.read(statement, cap=cap, planner=_PLANNER)

"""What monitoring and the admin read. Nothing here writes, or grows with the job table."""

from typing import NamedTuple

from django_leasejobs.db import Database, database
from django_leasejobs.db.planner import NO_JIT, STOP_EARLY
from django_leasejobs.values.states import QUEUED

from .fragments import IS_WAITING, ORDER, distinct

# The states as values that the planner cannot see, so that only IS_WAITING selects an index.
_STATES = f"states (of_state) AS MATERIALIZED (VALUES {', '.join(f'({s!r})' for s in QUEUED)})"
_MAX_LIMITS = 100


class Head(NamedTuple):
    """A job that comes first in some order. Instants are seconds since the epoch."""

    id: int
    queue: str
    state: str
    name: str
    declined: str | None
    due_at: float
    started_at: float | None
    limit_key: str | None


def head_columns(db: Database) -> str:
    due = db.epoch("coalesce(leased_until, due_at)")
    return f"id, queue, state, name, declined, {due}, {db.epoch('started_at')}, limit_key"


def heads() -> list[Head]:
    """For each queue, the job that is due first in each state, and the first lease to expire."""
    db = database()
    first = f"""
        SELECT (SELECT id FROM leasejobs_job
                WHERE {IS_WAITING} AND queue = value AND state = of_state ORDER BY due_at LIMIT 1)
        FROM queues, states WHERE value IS NOT NULL
        UNION ALL
        SELECT id FROM (
            SELECT id, row_number() OVER (PARTITION BY queue ORDER BY leased_until) AS place
            FROM leasejobs_job WHERE state = 'leased' AND leased_until < {db.now}) AS expired
        WHERE place = 1"""
    statement = f"""
        WITH RECURSIVE {distinct("queues", "queue", IS_WAITING)}, {_STATES}
        SELECT {head_columns(db)} FROM leasejobs_job WHERE {db.among("id", first)}"""
    return [Head(*row) for row in db.read(statement, planner=STOP_EARLY)]


def limit_heads(queue: str) -> list[Head]:
    """The first blocked job of each handler in a queue, as far as a hundred lookups find them."""
    db = database()
    blocked = "FROM leasejobs_job WHERE state = 'blocked' AND queue = %(queue)s"
    first = f"ORDER BY limit_key, {ORDER} LIMIT 1"
    # A limit key is the handler's name and a value, so this leaps over most of a handler's keys.
    beyond = f"""(
        SELECT {db.greatest}(limit_key, name || ' zzzzzzzz') FROM leasejobs_job
        WHERE id = job_id)"""
    statement = f"""
        WITH RECURSIVE found (job_id, probes) AS (
            SELECT (SELECT id {blocked} {first}), 1
            UNION ALL
            SELECT (SELECT id {blocked} AND limit_key > {beyond} {first}), probes + 1
            FROM found WHERE job_id IS NOT NULL AND probes < {_MAX_LIMITS})
        SELECT {head_columns(db)} FROM leasejobs_job
        WHERE {db.among("id", "SELECT job_id FROM found")}"""
    rows = db.read(statement, queue=queue, planner=STOP_EARLY)
    return [Head(*row) for row in rows]


def _up_to(condition: str, order: str = "due_at") -> str:
    # With an order, and a limit that it cannot see, the planner walks the index and stops there.
    return f"""(SELECT count(*) FROM (
        SELECT 1 FROM leasejobs_job WHERE {condition}
        ORDER BY {order} LIMIT (SELECT CAST(%(cap)s AS bigint))) AS counted)"""


def counts(cap: int) -> list[tuple[str, str, int]]:
    """Each (queue, state, count) of ready jobs and of future ones, counted up to `cap`.

    `due_jobs.by_limit` counts the rest: blocked jobs, and scheduled ones whose time has come.
    """
    db = database()
    in_state = f"{IS_WAITING} AND queue = value AND state = of_state"
    future = _up_to(f"{in_state} AND due_at > {db.now}")
    count = f"CASE WHEN of_state = 'scheduled' THEN {future} ELSE {_up_to(in_state)} END"
    statement = f"""
        WITH RECURSIVE {distinct("queues", "queue", IS_WAITING)}, {_STATES}
        SELECT value, of_state, {count} FROM queues, states
        WHERE value IS NOT NULL AND of_state <> 'blocked'"""
    # The planner expects a hundred queues, and would compile for far longer than it then counts.
    return db.read(statement, planner=STOP_EARLY + NO_JIT, cap=cap)


def estimate(queue: str, state: str) -> int:
    """How many such jobs the planner's statistics expect."""
    query = "SELECT 1 FROM leasejobs_job WHERE queue = %(queue)s AND state = %(state)s"
    db = database()
    future = f" AND due_at > {db.now}" if state == "scheduled" else ""
    return db.estimate_rows(query + future, queue=queue, state=state)


def ready_jobs(queue: str, cap: int) -> int:
    """How many jobs are ready in a queue, counted up to `cap`."""
    ready = _up_to(f"{IS_WAITING} AND queue = %(queue)s AND state = of_state")
    statement = f"WITH {_STATES} SELECT sum({ready}) FROM states WHERE of_state = 'ready'"
    return int(database().value(statement, planner=STOP_EARLY, queue=queue, cap=cap))


def ahead_of(job_id: int, cap: int) -> int:
    """How many jobs will start before a due job, counted up to `cap`."""
    db = database()
    rows = db.read("SELECT limit_key, apart FROM leasejobs_job WHERE id = %(id)s", id=job_id)
    if not rows:
        return 0
    [(limit_key, isolated)] = rows
    own = "(SELECT {} FROM leasejobs_job WHERE id = %(id)s)".format
    if limit_key is not None:
        line = f"state = 'blocked' AND limit_key = {own('limit_key')}"
    else:
        line = f"state = 'ready' AND {'apart' if isolated else 'NOT apart'}"
    position = ", ".join(map(own, ORDER.split(", ")))
    before = f"{line} AND queue = {own('queue')} AND ({ORDER}) < ({position})"
    return int(db.value(f"SELECT {_up_to(before, ORDER)}", planner=STOP_EARLY, id=job_id, cap=cap))


def leases() -> list[tuple[str, str, int, int]]:
    """Each (queue, worker, leases that hold, leases that have expired)."""
    db = database()
    return db.read(f"""
        SELECT queue, leased_by, count(*) FILTER (WHERE leased_until >= {db.now}),
            count(*) FILTER (WHERE leased_until < {db.now})
        FROM leasejobs_job WHERE state = 'leased' GROUP BY queue, leased_by""")


def open_letters(cap: int) -> dict[str, int]:
    """Open dead letters by queue, among the first `cap`."""
    return _letters_by_queue("closed_at IS NULL", "cause", cap)


def deaths_last_hour(cap: int) -> dict[str, int]:
    """The last hour's dead letters by queue, open or not, among the latest `cap`."""
    return _letters_by_queue(f"died_at > {database().after('-3600')}", "died_at DESC", cap)


def _letters_by_queue(condition: str, order: str, cap: int) -> dict[str, int]:
    statement = f"""
        SELECT queue, count(*) FROM (
            SELECT queue FROM leasejobs_deadletter WHERE {condition}
            ORDER BY {order} LIMIT %(cap)s) AS letters
        GROUP BY queue"""
    return dict(database().read(statement, planner=STOP_EARLY, cap=cap))


def recent_queues() -> list[str]:
    """The queues in which a job has ended in the last two days."""
    query = """
        SELECT DISTINCT queue FROM leasejobs_total WHERE span = 'hour' AND measure = 'run_count'"""
    return [queue for (queue,) in database().read(query)]


def used_queues() -> list[str]:
    """The queues in which a job waits or runs, or has ever run."""
    statement = f"""
        WITH RECURSIVE {distinct("queues", "queue", IS_WAITING)},
            {distinct("suspended", "queue", "state = 'waiting'")}
        SELECT value FROM queues WHERE value IS NOT NULL
        UNION SELECT value FROM suspended WHERE value IS NOT NULL
        UNION SELECT queue FROM leasejobs_job WHERE state = 'leased'
        UNION SELECT queue FROM leasejobs_total WHERE span = 'ever' AND measure = 'run_count'"""
    return [queue for (queue,) in database().read(statement, planner=STOP_EARLY)]


def worker_kinds() -> list[tuple[str | None, str, float, float | None]]:
    """Workers that serve the same queues and know the same handlers, taken together.

    Each row has the two encoded lists, until when the last of them was or is live, and when the
    newest one started that is live and not stopping.
    """
    db = database()
    newest = f"max(CASE WHEN expires_at > {db.now} AND stopping_at IS NULL THEN started_at END)"
    return db.read(f"""
        SELECT queues, handlers, {db.epoch("max(expires_at)")}, {db.epoch(newest)}
        FROM leasejobs_worker GROUP BY queues, handlers""")

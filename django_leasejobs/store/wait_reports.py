"""What monitoring and the admin read about workflows. A wait that is not over is only counted."""

from django_leasejobs.db import database
from django_leasejobs.db.planner import NO_FULL_SCAN, NO_JIT, STOP_EARLY

from . import children, members, watches
from .fragments import distinct
from .reports import Head

_SUSPENDED = "state = 'waiting'"
# With a limit that it cannot see, the planner walks the index and stops there.
_CAP = "LIMIT (SELECT CAST(%(cap)s AS bigint))"
_PLANNER = STOP_EARLY + NO_JIT


def count_waiting(cap: int) -> dict[str, int]:
    """The jobs in the state `waiting` by queue, each queue counted up to `cap`."""
    # A range and an order, which only the index of waiting jobs can give.
    statement = f"""
        WITH RECURSIVE {distinct("queues", "queue", _SUSPENDED)}
        SELECT value, (SELECT count(*) FROM (
            SELECT 1 FROM leasejobs_job WHERE {_SUSPENDED} AND queue BETWEEN value AND value
            ORDER BY queue {_CAP}) AS counted)
        FROM queues WHERE value IS NOT NULL"""
    return dict(database().read(statement, planner=_PLANNER, cap=cap))


def due_wake_ups(cap: int) -> list[Head]:
    """Waiting jobs that a worker should have woken, each with since when as its `due_at`.

    Up to `cap` are read for each reason: a timeout, an event, and the end of the last child.
    A job with several reasons is listed for each.
    """
    db = database()
    new_events = f"SELECT name FROM leasejobs_event WHERE NOT delivered ORDER BY sent_at {_CAP}"
    ended = f"{watches.ENDED} {_CAP}"
    # A gather watches one child at a time. While another child is unfinished, its wait is honest.
    unfinished_child = children.pending("wait.job_id", "wait.batch_id")
    sent_at = "(SELECT sent_at FROM leasejobs_event WHERE name = wait.event)"
    ended_at = "(SELECT finished_at FROM leasejobs_job WHERE id = wait.watched_job_id)"
    reasons = (
        ("due_at", f"due_at <= {db.now} ORDER BY due_at"),
        (sent_at, f"event IS NOT NULL AND {db.among('event', new_events)} AND NOT arrived"),
        (ended_at, f"watched_job_id IS NOT NULL AND {db.among('watched_job_id', ended)}"),
    )
    due = " UNION ALL ".join(
        f"""SELECT job_id, since FROM (
                SELECT job_id, batch_id, {since} AS since FROM leasejobs_wait AS wait
                WHERE {condition} {_CAP}) AS wait
            WHERE batch_id IS NULL OR {unfinished_child} IS NULL"""
        for since, condition in reasons
    )
    statement = f"""
        WITH due AS MATERIALIZED ({due}), found AS MATERIALIZED (
            SELECT id, queue, state, name, declined, started_at, limit_key FROM leasejobs_job
            WHERE {db.among("id", "SELECT job_id FROM due")})
        SELECT id, queue, state, name, declined, {db.epoch("since")}, {db.epoch("started_at")},
            limit_key
        FROM due JOIN found ON id = job_id WHERE {_SUSPENDED} AND since IS NOT NULL"""
    return [Head(*row) for row in db.read(statement, planner=_PLANNER + NO_FULL_SCAN, cap=cap)]


def members_in(batch_id: int, state: str, cap: int) -> list[int]:
    """Some members of a batch that are in this state, which is not `done`."""
    statement = f"{members.in_state('%(id)s', state)} {_CAP}"
    rows = database().read(statement, planner=_PLANNER, id=batch_id, cap=cap)
    return sorted(job_id for (job_id,) in rows)

"""What runs, has died and has run, by queue and by worker."""

from django_leasejobs.db import database
from django_leasejobs.db.planner import STOP_EARLY
from django_leasejobs.store.fragments import IS_WAITING, distinct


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
    return dict(database().read(statement, planner=STOP_EARLY, cap=cap))


def deaths_last_hour(cap: int) -> dict[str, int]:
    """The last hour's dead letters by queue, open or not, among the latest `cap`."""
    db = database()
    statement = f"""
        SELECT queue, count(*) FROM (
            SELECT queue FROM leasejobs_deadletter WHERE died_at > {db.after("-3600")}
            ORDER BY died_at DESC LIMIT %(cap)s) AS letters
        GROUP BY queue"""
    return dict(db.read(statement, planner=STOP_EARLY, cap=cap))


def recent_queues() -> list[str]:
    """The queues in which a job has ended in the last two days."""
    query = """
        SELECT DISTINCT queue FROM leasejobs_total WHERE span = 'hour' AND measure = 'run_count'"""
    return [queue for (queue,) in database().read(query)]


def used_queues() -> list[str]:
    """The queues in which a job waits or runs, or has ever run."""
    statement = f"""
        WITH RECURSIVE {distinct("queues", "queue", IS_WAITING)}
        SELECT value FROM queues WHERE value IS NOT NULL
        UNION SELECT queue FROM leasejobs_job WHERE state = 'leased'
        UNION SELECT queue FROM leasejobs_total WHERE span = 'ever' AND measure = 'run_count'"""
    return [queue for (queue,) in database().read(statement, planner=STOP_EARLY)]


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

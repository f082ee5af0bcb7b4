"""What there is to do, in the one statement that an idle worker repeats."""

from typing import NamedTuple

from django_leasejobs.db import Database, database
from django_leasejobs.db.planner import KEEP_PLAN, STOP_EARLY
from django_leasejobs.values.waits import TURN

from . import batches, celery_jobs, expire, schedules, wake
from .fragments import IN_LINE, IN_TURNS, distinct

_PLANNER = STOP_EARLY + KEEP_PLAN
_PLACES = {
    "ready": "state = 'ready' AND NOT apart",
    "isolated": "state = 'ready' AND apart",
    "blocked": "state = 'blocked'",
}
_PAUSED = "SELECT name FROM leasejobs_queue WHERE paused_at IS NOT NULL"
# Fair jobs are among the blocked ones.
_FAIR = f"""
    SELECT kind, value, NULL FROM blocked_in,
        (SELECT 'fair' AS kind, false AS isolated UNION ALL SELECT 'fair_isolated', true) AS kinds
    WHERE value IS NOT NULL AND value NOT IN ({_PAUSED}) AND (
        SELECT priority FROM leasejobs_job
        WHERE {IN_TURNS} AND apart = isolated AND limit_key = '{TURN}' AND queue = value
        ORDER BY priority DESC LIMIT 1) IS NOT NULL"""
_LINES = (
    f"SELECT 'line', (SELECT '' FROM leasejobs_job WHERE {IN_LINE} ORDER BY line LIMIT 1), NULL"
)


class Work(NamedTuple):
    # Each (kind, queue) with jobs and no pause. The kinds are those of _PLACES and _FAIR, and
    # "line", which has no queue.
    places: list[tuple[str, str]]
    # In how many seconds each chore will have work. It is negative when that is overdue.
    chores: dict[str, float]


def _probes(db: Database) -> dict[str, str]:
    """For each chore, a query for the seconds until it has work, or NULL."""
    return {
        "promote_jobs": f"""
            SELECT {db.seconds_until("run_at")} FROM leasejobs_job
            WHERE state = 'scheduled' ORDER BY run_at LIMIT 1""",
        "expire_jobs": expire.probe(db),
        "wake_jobs": wake.probe(db),
        "take_over_leases": f"""
            SELECT {db.seconds_until("min(leased_until)")} FROM leasejobs_job
            WHERE state = 'leased'""",
        "fire_schedules": schedules.probe(db),
        "report_celery_ends": celery_jobs.probe(),
        "settle_batches": batches.probe(db),
    }


def find_work() -> Work:
    db = database()
    scans = [distinct(f"{place}_in", "queue", where) for place, where in _PLACES.items()]
    found = [
        f"""SELECT '{place}', value, CAST(NULL AS float8) FROM {place}_in
            WHERE value IS NOT NULL AND value NOT IN ({_PAUSED})"""
        for place in _PLACES
    ]
    found += [_FAIR, _LINES]
    found += [f"SELECT '{chore}', NULL, ({probe})" for chore, probe in _probes(db).items()]
    statement = f"WITH RECURSIVE {', '.join(scans)} {' UNION ALL '.join(found)}"
    rows = db.read(statement, planner=_PLANNER)
    return Work(
        places=[(place, queue) for place, queue, _ in rows if queue is not None],
        chores={chore: seconds for chore, _, seconds in rows if seconds is not None},
    )


def seconds_until(chore: str) -> float | None:
    db = database()
    seconds: float | None = db.value(f"SELECT ({_probes(db)[chore]})", planner=_PLANNER)
    return seconds


def running_queues(skipped: list[int]) -> list[str]:
    """The queues in which any worker holds a lease, other than on these jobs."""
    db = database()
    statement = f"""
        SELECT DISTINCT queue FROM leasejobs_job WHERE state = 'leased' AND NOT {db.in_ids()}"""
    return [queue for (queue,) in db.read(statement, ids=skipped)]

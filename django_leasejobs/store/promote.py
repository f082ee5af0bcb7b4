"""Future jobs stay out of the claim's index until they are due."""

from datetime import datetime

from django_leasejobs.db import database
from django_leasejobs.db.planner import STOP_EARLY

from . import notify
from .fragments import DUE_STATE


def promote(limit: int, until: datetime | None = None) -> list[tuple[str, str]]:
    """Move the earliest due jobs to where claims find them. Return the state and queue of each.

    `until` replaces the present, for tests that look ahead.
    """
    db = database()
    statement = f"""
        WITH picked AS MATERIALIZED (
            SELECT id FROM leasejobs_job
            WHERE state = 'scheduled'
              AND run_at <= coalesce({db.instant("%(until)s")}, {db.now})
            ORDER BY run_at LIMIT %(limit)s {db.lock("FOR NO KEY UPDATE SKIP LOCKED")})
        UPDATE leasejobs_job SET state = {DUE_STATE}
        WHERE {db.among("id", "SELECT id FROM picked")}
        RETURNING state, queue"""
    places = db.write(statement, limit=limit, until=until, planner=STOP_EARLY)
    notify.waiting(db, places)
    return places

"""Future jobs stay out of the claim's index until they are due."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django_leasejobs.db import database
from django_leasejobs.db.base import Row
from django_leasejobs.db.planner import KEEP_PLAN, STOP_EARLY

from . import notify
from .fragments import DUE_STATE, KIND
from .refusals import RefusedJobs, not_skipped, write_picked


def promote(
    limit: int,
    until: datetime | None = None,
    refused: RefusedJobs | None = None,
    staying: Sequence[int] = (),
) -> list[tuple[str, str]]:
    """Move the earliest due jobs to where claims find them. Return the kind and queue of each.

    `until` replaces the present, for tests that look ahead. They leave out the ids in `staying`.
    """
    db = database()
    moves = f"id NOT IN ({db.listed('%(staying)s', 'bigint')})" if staying else "true"
    due = f"""
        SELECT id FROM leasejobs_job
        WHERE state = 'scheduled' AND {not_skipped(db, refused)}
          AND run_at <= coalesce({db.instant("%(until)s")}, {db.now})
          AND {moves}
        ORDER BY run_at LIMIT %(limit)s {db.lock("FOR NO KEY UPDATE SKIP LOCKED")}"""

    def move(picked: str, **params: Any) -> list[Row]:
        statement = f"""
            WITH picked AS MATERIALIZED ({picked})
            UPDATE leasejobs_job SET state = {DUE_STATE}
            WHERE {db.among("id", "SELECT id FROM picked")}
            RETURNING {KIND}, queue"""
        return db.write(statement, planner=STOP_EARLY + KEEP_PLAN, **params)

    places = write_picked(
        due, move, refused, "move to its queue", limit=limit, until=until, staying=list(staying)
    )
    notify.waiting(db, places)
    return places

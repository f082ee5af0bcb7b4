"""The fence: a write for a leased job applies only while the writer still holds that lease.

Every claim and takeover raises the job's token, and every outcome clears `leased_until`. So a
worker that wakes from a long freeze changes nothing, and an outcome that is sent twice counts once.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from django_leasejobs.db import Database
from django_leasejobs.db.base import RowTable

# It means `state = 'leased' AND token = job_token`, where `job_token` is the writer's token.
# Statistics from an idle time say that no job is leased. Given the plain form, the planner would
# believe them, and read the index of leased jobs, which holds every lease since the last vacuum.
# It cannot see into a CASE, so it finds the jobs by primary key.
FENCE = "CASE WHEN leased_until IS NOT NULL THEN token END = job_token"


def may_start(db: Database) -> str:
    """The fence for a start, which a job that is cancelled or has expired does not pass either."""
    return f"{FENCE} AND NOT cancel_requested AND coalesce(expires_at > {db.now}, true)"


def lease_table(db: Database, rows: Iterable[Sequence[Any]], **columns: str) -> RowTable:
    """A table of rows that each have a `job_id`, a `job_token`, and then `columns`."""
    return db.table(list(rows), job_id="bigint", job_token="bigint", **columns)


def lock_held(db: Database, rows: RowTable) -> str:
    """A query for the rows that pass the fence. It locks their jobs, so the answer stays true.

    It skips a job that someone else has locked, so that one job cannot delay the rest.
    """
    return f"""
        SELECT incoming.* FROM {rows.sql} JOIN leasejobs_job ON {db.same_job} AND {FENCE}
        {db.lock("FOR NO KEY UPDATE OF leasejobs_job SKIP LOCKED")}"""

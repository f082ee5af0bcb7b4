"""The fence: a write for a leased job applies only while the writer still holds that lease.

Every claim and takeover raises the job's token, and every outcome clears `leased_until`. So a
worker that wakes from a long freeze changes nothing, and an outcome that is sent twice counts once.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from django_leasejobs.db import Database
from django_leasejobs.db.base import RowTable

# It means `state = 'leased' AND token = job_token`, and is spelled so that the planner finds the
# jobs by primary key. Naming the state would offer it the partial index of leased jobs, which looks
# empty in statistics from an idle time, but holds every lease since the last vacuum. The CASE
# hides `leased_until` from the same statistics, which would have it expect no row to match.
FENCE = "CASE WHEN leased_until IS NOT NULL THEN token END = job_token"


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

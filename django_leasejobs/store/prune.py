"""Deleting old rows, in small batches that skip what another worker is already deleting."""

from collections import Counter
from functools import partial
from typing import Any

from django_leasejobs.db import Database, database
from django_leasejobs.db.base import Row
from django_leasejobs.db.planner import STOP_EARLY
from django_leasejobs.values.states import PRUNABLE

from .refusals import RefusedJobs, not_skipped, write_picked

_DAY = 86400.0


def prune_jobs(keep: float, limit: int, refused: RefusedJobs | None = None) -> int:
    """Delete jobs that ended over `keep` seconds ago, with their history. Return how many.

    A job stays while it holds its key, and while its dead letter is open.
    """
    db = database()
    ago = db.after("-CAST(%(keep)s AS float8)")
    ended = [
        f"""SELECT id FROM leasejobs_job
            WHERE state = '{state}' AND NOT key_held AND finished_at < {ago}
              AND {not_skipped(db, refused)}
            ORDER BY finished_at LIMIT %(limit)s {db.lock("FOR UPDATE SKIP LOCKED")}"""
        for state in PRUNABLE
    ]
    ended.append(f"""
        SELECT job.id FROM leasejobs_deadletter JOIN leasejobs_job AS job ON job.id = job_id
        WHERE resolution = 'discarded' AND closed_at < {ago}
          AND {not_skipped(db, refused, "job.id")}
        ORDER BY closed_at LIMIT %(limit)s {db.lock("FOR UPDATE OF job SKIP LOCKED")}""")
    delete = partial(_delete_jobs, db)
    return sum(
        len(write_picked(picked, delete, refused, "deletion", keep=keep, limit=limit))
        for picked in ended
    )


def _delete_jobs(db: Database, picked: str, **params: Any) -> list[Row]:
    statement = f"""
        DELETE FROM leasejobs_job WHERE {db.among("id", picked)}
        RETURNING id, state, batch_id"""
    with db.transaction():
        rows = db.write(statement, planner=STOP_EARLY, **params)
        if ids := [job_id for job_id, _, _ in rows]:
            failures = f"DELETE FROM leasejobs_failure WHERE {db.in_ids('job_id')}"
            letters = f"DELETE FROM leasejobs_deadletter WHERE {db.in_ids('job_id')}"
            db.write(failures, letters, ids=ids)
        members = Counter((batch, state) for *_, state, batch in rows if batch and state != "done")
        for (batch, state), count in sorted(members.items()):
            statement = f"""
                UPDATE leasejobs_batch SET pruned_{state} = pruned_{state} + %(count)s
                WHERE id = %(batch)s"""
            db.write(statement, batch=batch, count=count)
    return rows


def free_keys(limit: int) -> int:
    """Free keys whose time is up, so that their jobs can be pruned. Return how many."""
    db = database()
    picked = f"""
        SELECT id FROM leasejobs_job WHERE key_expires_at <= {db.now}
        ORDER BY key_expires_at LIMIT %(limit)s {db.lock("FOR NO KEY UPDATE SKIP LOCKED")}"""
    statement = f"""
        UPDATE leasejobs_job SET key_held = false, key_expires_at = NULL
        WHERE {db.among("id", picked)} RETURNING 1"""
    return len(db.write(statement, planner=STOP_EARLY, limit=limit))


def prune_records(keep: float | None, limit: int) -> int:
    """Delete old rows from the other tables that grow. Return the largest batch's size."""
    db = database()
    outlived = [
        ("leasejobs_once", f"expires_at <= {db.now}"),
        ("leasejobs_start", f"counts_until <= {db.now}"),
        ("leasejobs_worker", f"expires_at < {db.after(str(-_DAY))}"),
        ("leasejobs_total", f"span = 'minute' AND start < {db.after(str(-_DAY / 12))}"),
        ("leasejobs_total", f"span = 'hour' AND start < {db.after(str(-2 * _DAY))}"),
    ]
    if keep is not None:
        outlived.append(("leasejobs_batch", f"closed_at < {db.after(str(-keep))}"))
    largest = 0
    for table, condition in outlived:
        picked = f"""
            SELECT id FROM {table} WHERE {condition}
            LIMIT %(limit)s {db.lock("FOR UPDATE SKIP LOCKED")}"""
        statement = f"DELETE FROM {table} WHERE {db.among('id', picked)} RETURNING 1"
        largest = max(largest, len(db.write(statement, planner=STOP_EARLY, limit=limit)))
    return largest

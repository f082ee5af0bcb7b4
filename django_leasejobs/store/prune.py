"""Forgetting, in small batches that skip what another worker is already deleting."""

from collections import Counter

from django_leasejobs.db import Database, database

_DAY = 86400.0


def prune_jobs(keep: float, limit: int) -> int:
    """Delete jobs that ended over `keep` seconds ago, with their history. Return how many.

    A job stays while it holds its key, and while its dead letter is open.
    """
    db = database()
    ago = db.after("-CAST(%(keep)s AS float8)")
    ended = [
        f"""SELECT id FROM leasejobs_job
            WHERE state = '{state}' AND NOT key_held AND finished_at < {ago}
            ORDER BY finished_at LIMIT %(limit)s {db.lock("FOR UPDATE SKIP LOCKED")}"""
        for state in ("done", "cancelled")
    ]
    ended.append(f"""
        SELECT job.id FROM leasejobs_deadletter JOIN leasejobs_job AS job ON job.id = job_id
        WHERE resolution = 'discarded' AND closed_at < {ago}
        ORDER BY closed_at LIMIT %(limit)s {db.lock("FOR UPDATE OF job SKIP LOCKED")}""")
    return sum(_delete_jobs(db, picked, keep=keep, limit=limit) for picked in ended)


def _delete_jobs(db: Database, picked: str, **params: object) -> int:
    with db.transaction():
        rows = db.write(
            f"""DELETE FROM leasejobs_job WHERE {db.among("id", picked)}
                RETURNING id, token, state, batch_id""",
            **params,
        )
        # A job that was done under its first token has no history to delete.
        if troubled := [row[0] for row in rows if row[1:3] != (1, "done")]:
            of_them = db.among("job_id", db.listed("%(ids)s", "bigint"))
            db.write(
                f"DELETE FROM leasejobs_failure WHERE {of_them}",
                f"DELETE FROM leasejobs_deadletter WHERE {of_them}",
                ids=troubled,
            )
        members = Counter(
            (batch, state) for _, _, state, batch in rows if batch and state != "done"
        )
        for (batch, state), count in sorted(members.items()):
            db.write(
                f"""UPDATE leasejobs_batch SET pruned_{state} = pruned_{state} + %(count)s
                    WHERE id = %(batch)s""",
                batch=batch,
                count=count,
            )
    return len(rows)


def free_keys(limit: int) -> int:
    """Free keys whose time is up, so that their jobs can be pruned. Return how many."""
    db = database()
    picked = f"""
        SELECT id FROM leasejobs_job WHERE key_expires_at <= {db.now}
        ORDER BY key_expires_at LIMIT %(limit)s {db.lock()}"""
    statement = f"""
        UPDATE leasejobs_job SET key_held = false, key_expires_at = NULL
        WHERE {db.among("id", picked)} RETURNING 1"""
    return len(db.write(statement, limit=limit))


def _outlived(db: Database, keep: float | None) -> list[tuple[str, str]]:
    """The other tables that grow, each with the condition for a row to go."""
    outlived = [
        ("leasejobs_once", f"expires_at <= {db.now}"),
        ("leasejobs_start", f"counts_until <= {db.now}"),
        ("leasejobs_worker", f"expires_at < {db.after(str(-_DAY))}"),
        ("leasejobs_total", f"span = 'minute' AND start < {db.after(str(-_DAY / 12))}"),
        ("leasejobs_total", f"span = 'hour' AND start < {db.after(str(-2 * _DAY))}"),
    ]
    if keep is not None:
        outlived.append(("leasejobs_batch", f"closed_at < {db.after(str(-keep))}"))
    return outlived


def prune_records(keep: float | None, limit: int) -> int:
    """Delete what has outlived its use outside the job table. Return the largest batch's size."""
    db = database()
    largest = 0
    for table, condition in _outlived(db, keep):
        picked = f"""
            SELECT id FROM {table} WHERE {condition}
            LIMIT %(limit)s {db.lock("FOR UPDATE SKIP LOCKED")}"""
        statement = f"DELETE FROM {table} WHERE {db.among('id', picked)} RETURNING 1"
        largest = max(largest, len(db.write(statement, limit=limit)))
    return largest

"""Deleting old rows, in small batches that skip what another worker is already deleting."""

from collections import Counter
from functools import partial
from typing import Any, NamedTuple

from django_leasejobs.db import Database, database, from_epoch
from django_leasejobs.db.base import Row
from django_leasejobs.db.planner import NO_FULL_SCAN, NO_JIT, STOP_EARLY
from django_leasejobs.values.states import PRUNABLE

from . import chords, undo, watches
from .kept_members import IS_KEPT, Bookmark
from .refusals import RefusedJobs, not_skipped, write_picked

_DAY = 86400.0
# The most steps that one round deletes. A job may have thousands.
_MAX_STEPS = 20_000
_OF_WORKFLOWS = ("leasejobs_wait", "leasejobs_sharedchild", "leasejobs_step")
# No gather has taken the job for a child. As a subquery, so that the planner makes no join of it.
_NOT_SHARED = "(SELECT 1 FROM leasejobs_sharedchild WHERE child_id = job.id LIMIT 1) IS NULL"


class _Ended(NamedTuple):
    """A list of prunable jobs: its tables and condition, and the indexed time that orders it."""

    rows: str
    time: str


# The condition of the index leasejobs_job_prunable, which SQLite wants word for word.
_PRUNABLE = f"leasejobs_job AS job WHERE NOT key_held AND state IN {PRUNABLE!r}"
_ENDED = {state: _Ended(f"{_PRUNABLE} AND state = '{state}'", "finished_at") for state in PRUNABLE}
_ENDED["discarded"] = _Ended(
    """leasejobs_deadletter JOIN leasejobs_job AS job ON job.id = job_id
        WHERE resolution = 'discarded' AND (job.workflow IS NULL
            OR (job.state || '' = 'dead' AND job.token = leasejobs_deadletter.token))""",
    "closed_at",
)


def prune_jobs(
    keep: float,
    limit: int,
    refused: RefusedJobs | None = None,
    bookmarks: dict[str, Bookmark] | None = None,
) -> int:
    """Delete jobs that ended over `keep` seconds ago, with their history. Return how many.

    A job stays while it holds its key, while its dead letter is open, and while a callback of its
    batch may run. Pass the same `bookmarks` each time, to get past the members that stay.
    """
    bookmarks = {} if bookmarks is None else bookmarks
    return sum(
        _prune_next(ended, bookmarks.setdefault(name, Bookmark()), keep, limit, refused)
        for name, ended in _ENDED.items()
    )


def _prune_next(
    ended: _Ended, bookmark: Bookmark, keep: float, limit: int, refused: RefusedJobs | None
) -> int:
    """Read the next `limit` jobs behind the bookmark, and delete those that no batch keeps."""
    db = database()
    bookmark.rewind_if_cheap()
    behind = f"{ended.rows} AND {ended.time} > {db.instant('%(after)s')}"
    by_batch = f"""
        SELECT batch_id, count(*), {db.epoch("max(ended_at)")},
            (SELECT {IS_KEPT} FROM leasejobs_batch AS batch WHERE batch.id = oldest.batch_id),
            count(workflow)
        FROM (SELECT batch_id, workflow, {ended.time} AS ended_at FROM {behind}
                AND {ended.time} < {db.after("-CAST(%(keep)s AS float8)")}
              ORDER BY {ended.time} LIMIT %(limit)s) AS oldest
        GROUP BY batch_id"""
    params: dict[str, Any] = {"after": bookmark.after, "limit": limit}
    groups = db.read(by_batch, planner=STOP_EARLY + NO_JIT, keep=keep, **params)
    bookmark.has_more = sum(count for _, count, *_ in groups) >= limit
    if not groups:
        return 0
    until, deleted = from_epoch(max(latest for _, _, latest, *_ in groups)), 0
    if free := [batch_id or 0 for batch_id, _, _, is_kept, _ in groups if not is_kept]:
        # IS TRUE keeps the planner from making a join, which would not stop at the LIMIT.
        picked = f"""
            SELECT job.id FROM {behind} AND {ended.time} <= {db.instant("%(until)s")}
              AND (coalesce(batch_id, 0) IN ({db.listed("%(free)s", "bigint")})) IS TRUE
              AND {not_skipped(db, refused, "job.id")} AND {_NOT_SHARED}
            ORDER BY {ended.time} LIMIT %(limit)s {db.lock("FOR UPDATE OF job SKIP LOCKED")}"""
        params |= {"until": until, "free": free}
        if any(workflows for *_, workflows in groups):
            trim = partial(_delete_steps, db)
            if len(write_picked(picked, trim, refused, "deletion", **params)) >= _MAX_STEPS:
                bookmark.has_more = True
                return 0
        delete = partial(_delete_jobs, db)
        deleted = len(write_picked(picked, delete, refused, "deletion", **params))
    if deleted < limit:  # Otherwise more jobs may have ended at the very instant `until`.
        bookmark.after = until
        bookmark.passed += sum(count for _, count, _, is_kept, _ in groups if is_kept)
    return deleted


def _delete_steps(db: Database, picked: str, **params: Any) -> list[Row]:
    """Delete some steps ahead of their jobs. Gathers stay, since they lead to the children."""
    some = f"""
        SELECT id FROM leasejobs_step WHERE {db.among("job_id", picked)} AND batch_id IS NULL
        LIMIT {_MAX_STEPS}"""
    statement = f"DELETE FROM leasejobs_step WHERE {db.among('id', some)} RETURNING 1"
    return db.write(statement, planner=STOP_EARLY + NO_FULL_SCAN + NO_JIT, **params)


def _delete_jobs(db: Database, picked: str, **params: Any) -> list[Row]:
    statement = f"""
        DELETE FROM leasejobs_job WHERE {db.among("id", picked)}
        RETURNING id, workflow, watched, state, batch_id"""
    with db.transaction():
        rows = db.write(statement, planner=STOP_EARLY, **params)
        if ids := [job_id for job_id, *_ in rows]:
            failures = f"DELETE FROM leasejobs_failure WHERE {db.in_ids('job_id')}"
            letters = f"DELETE FROM leasejobs_deadletter WHERE {db.in_ids('job_id')}"
            db.write(failures, letters, ids=ids)
        if workflows := [job_id for job_id, workflow, *_ in rows if workflow]:
            deletes = [f"DELETE FROM {t} WHERE {db.in_ids('job_id')}" for t in _OF_WORKFLOWS]
            db.write(undo.cancel_gathers(db), *deletes, ids=workflows)
        if watched := [job_id for job_id, _, is_watched, *_ in rows if is_watched]:
            watches.tell_watchers(db, watched)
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
    first_job = "SELECT id FROM leasejobs_job ORDER BY id LIMIT 1"
    unawaited = """(SELECT 1 FROM leasejobs_wait
        WHERE event IS NOT NULL AND event = leasejobs_event.name LIMIT 1) IS NULL"""
    outlived = [
        ("leasejobs_once", f"expires_at <= {db.now}"),
        ("leasejobs_event", f"expires_at <= {db.now} AND {unawaited}"),
        # Release 1 prunes a job without these.
        *((table, f"job_id < ({first_job}) ORDER BY job_id") for table in _OF_WORKFLOWS),
        ("leasejobs_start", f"counts_until <= {db.now}"),
        ("leasejobs_worker", f"expires_at < {db.after(str(-_DAY))}"),
        ("leasejobs_total", f"span = 'minute' AND start < {db.after(str(-_DAY / 12))}"),
        ("leasejobs_total", f"span = 'hour' AND start < {db.after(str(-2 * _DAY))}"),
    ]
    if keep is not None:
        unused = f"closed_at < {db.after(str(-keep))} AND NOT {IS_KEPT}"
        outlived.append(("leasejobs_batch AS batch", unused))
        outlived.append(("leasejobs_celerystate", f"stored_at < {db.after(str(-keep))}"))
    largest = 0 if keep is None else chords.prune(keep, limit)
    for table, condition in outlived:
        picked = f"""
            SELECT id FROM {table} WHERE {condition}
            LIMIT %(limit)s {db.lock("FOR UPDATE SKIP LOCKED")}"""
        statement = f"DELETE FROM {table} WHERE {db.among('id', picked)} RETURNING 1"
        largest = max(largest, len(db.write(statement, planner=STOP_EARLY + NO_JIT, limit=limit)))
    return largest

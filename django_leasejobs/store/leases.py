"""Holding a lease: the fence on every write, renewal, and taking over what has expired."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from django.db import ProgrammingError

from django_leasejobs.db import Database, database
from django_leasejobs.db.postgres import Given, Row

from .claim import Claim, Lease, claim_columns, claims

# The fence: the job is still leased, and under the writer's token.
HELD = "CASE WHEN leased_until IS NOT NULL THEN token END = job_token"


def given_leases(db: Database, rows: Sequence[Sequence[Any]], **columns: str) -> Given:
    """Rows that begin with a lease, as a table."""
    return db.given(rows, job_id="bigint", job_token="bigint", **columns)


def matching(db: Database, condition: str) -> str:
    """Joins jobs to rows given with a `job_id`, and reads no other, whatever statistics say."""
    bound = db.among("id", db.listed("%(job_id)s", "bigint")) if db.postgres else "true"
    return f"id = job_id AND {bound} AND {condition}"


def write_matching(db: Database, given: Given, *statements: str, **params: object) -> list[Row]:
    """Run statements that use `matching`. A nested loop would read all the jobs for each row."""
    before, after = db.setting("enable_nestloop", "off") if given.size > 1 else ([], [])
    return db.write(*before, *statements, *after, **given.params, **params)


def fenced(db: Database, given: Given, changes: str, *, wait: bool = False) -> str:
    """The UPDATE that changes each given job only while its lease is held.

    A row that someone has locked is passed over, so that it delays no other, unless `wait` is set.
    """
    if wait or not db.postgres:
        return f"UPDATE leasejobs_job SET {changes} FROM {given.sql} WHERE {matching(db, HELD)}"
    return f"""
        WITH held AS MATERIALIZED (
            SELECT given.* FROM {given.sql} JOIN leasejobs_job ON {matching(db, HELD)}
            FOR NO KEY UPDATE OF leasejobs_job SKIP LOCKED)
        UPDATE leasejobs_job SET {changes} FROM held WHERE {matching(db, "true")}"""


def renew(leases: Collection[Lease], seconds: float) -> dict[Lease, bool]:
    """Extend leases. Return those that were renewed, each with whether its job is to be cancelled.

    A lease that has expired is still good until someone takes it over.
    """
    db = database()
    given = given_leases(db, list(leases))
    renewal = fenced(db, given, f"leased_until = {db.after('%(seconds)s')}")
    rows = write_matching(
        db, given, f"{renewal} RETURNING id, token, cancel_requested", seconds=seconds
    )
    return {(job_id, token): bool(cancel) for job_id, token, cancel in rows}


def statuses(leases: Collection[Lease]) -> dict[Lease, str]:
    """Why a fenced write passed these over.

    "held": the row was only locked. "lost": the job has gone to someone else. Otherwise this holder
    has stored an outcome already, perhaps without hearing the reply, and this is the job's state.
    """
    if not leases:
        return {}
    db = database()
    given = given_leases(db, list(leases))
    rows = db.read(
        f"""SELECT job_id, job_token, coalesce((
                SELECT CASE WHEN token <> job_token THEN 'lost'
                            WHEN leased_until IS NOT NULL THEN 'held' ELSE state END
                FROM leasejobs_job WHERE id = job_id), 'done')
            FROM {given.sql}""",
        **given.params,
    )
    return {(job_id, token): status for job_id, token, status in rows}


def save_progress(rows: Sequence[tuple[int, int, int, int | None]]) -> None:
    """Store each (id, token, done, total)."""
    db = database()
    given = given_leases(db, rows, done="bigint", total="bigint")
    write_matching(db, given, fenced(db, given, "progress_done = done, progress_total = total"))


def save_checkpoints(rows: Sequence[tuple[int, int, str]]) -> set[Lease]:
    """Store each (id, token, encoded checkpoint). Return the leases for which it was stored."""
    db = database()
    given = given_leases(db, rows, reached="text")
    statement = fenced(db, given, "checkpoint = reached")
    return set(write_matching(db, given, f"{statement} RETURNING id, token"))


def expired(limit: int) -> dict[Lease, str]:
    """Leases that have run out, each with the worker that held it."""
    db = database()
    rows = db.read(
        f"""SELECT id, token, leased_by FROM leasejobs_job
            WHERE state = 'leased' AND leased_until < {db.now} LIMIT %(limit)s""",
        limit=limit,
    )
    return {(job_id, token): worker for job_id, token, worker in rows}


def take_over(leases: Collection[Lease], seconds: float) -> list[Claim]:
    """Lease those that are still expired under a new token, which shuts the former holder out.

    The caller then stores the loss like any other outcome. If it dies, this lease expires too.
    """
    db = database()
    given = given_leases(db, list(leases))
    changes = f"token = token + 1, due_at = leased_until, leased_until = {db.after('%(seconds)s')}"
    statement = f"{fenced(db, given, changes)} AND leased_until < {db.now}"
    return claims(
        write_matching(db, given, f"{statement} RETURNING {claim_columns(db)}", seconds=seconds)
    )


def transaction_tag(lease: Lease) -> str:
    """The name under which a job's `atomic` or `once` transaction shows in pg_stat_activity."""
    return f"leasejobs job {lease[0]} token {lease[1]}"


def end_transactions(leases: Collection[Lease]) -> None:
    """End what these holders left open, so that their locks do not outlast their leases.

    An idle timeout cannot do this: it cannot tell a frozen holder from a long call to an API.
    """
    db = database()
    if not db.postgres:
        return
    with suppress(ProgrammingError):  # Not permitted: then their idle timeout ends them.
        db.write(
            f"""WITH stale AS MATERIALIZED (
                    SELECT pid FROM pg_stat_activity
                    WHERE datname = current_database() AND usename = current_user
                      AND application_name IN ({db.listed("%(tags)s")}))
                SELECT pg_terminate_backend(pid) FROM stale""",
            tags=[transaction_tag(lease) for lease in leases],
        )

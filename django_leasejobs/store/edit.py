"""Give dead jobs new arguments, with the key and the limit that go with those."""

from collections.abc import Mapping
from typing import NamedTuple

from django.db import IntegrityError

from django_leasejobs.db import Database, database
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.values import payloads
from django_leasejobs.values.scopes import SEPARATOR

from .fragments import limit_or_turn
from .insert import JobSettings
from .tuning import write_joined

# How often to try for a key whose holder is gone by the time that it is looked up.
_TRIES = 5


class JobEdit(NamedTuple):
    """What changes in one job, besides its arguments."""

    id: int
    limit_key: str | None
    clears_checkpoint: bool
    frees_batches: bool
    # The handler's settings, if the job gives up its key and takes `key`.
    settings: JobSettings | None = None
    key: str | None = None


class Edit(NamedTuple):
    """`args` and `kwargs` are encoded, or None to leave them. `jobs` is keyed by letter id."""

    args: str | None
    kwargs: str | None
    jobs: Mapping[int, JobEdit]


def apply(db: Database, letter_ids: list[int], edit: Edit) -> None:
    """Edit the jobs of letters that the open transaction has closed.

    Raise InvalidArguments if another job holds a new key. The transaction must then roll back.
    """
    if edit.args is not None or edit.kwargs is not None:
        statement = f"""
            UPDATE leasejobs_deadletter SET (old_args, old_kwargs) = (
                SELECT args, kwargs FROM leasejobs_job AS job WHERE job.id = job_id)
            WHERE {db.in_ids()}"""
        db.write(statement, ids=letter_ids)
    jobs = [edit.jobs[letter] for letter in letter_ids]
    rows = db.table(
        [(job.id, job.limit_key, job.clears_checkpoint, job.settings is not None) for job in jobs],
        job_id="bigint", new_limit="text", clears="boolean", frees_key="boolean",
    )  # fmt: skip
    statement = f"""
        UPDATE leasejobs_job SET
            args = coalesce(%(args)s, args),
            kwargs = coalesce(
                CASE WHEN kwargs LIKE %(mark)s THEN %(marked)s END, %(kwargs)s, kwargs),
            limit_key = CASE WHEN behind THEN limit_key ELSE {limit_or_turn("new_limit")} END,
            key = CASE WHEN NOT frees_key THEN key END, key_held = key_held AND NOT frees_key,
            checkpoint = CASE WHEN NOT clears THEN checkpoint END,
            progress_done = CASE WHEN NOT clears THEN progress_done END,
            progress_total = CASE WHEN NOT clears THEN progress_total END
        FROM {rows.sql} WHERE {db.same_job}"""
    marked = edit.kwargs and payloads.for_release_2(edit.kwargs)
    marks = {"mark": f"{payloads.RELEASE_2_MARK}%", "marked": marked}
    write_joined(db, rows, statement, args=edit.args, kwargs=edit.kwargs, **marks)
    # In the order of the keys, as `insert_many` takes them, so that the two cannot deadlock.
    for job in sorted(jobs, key=lambda job: job.key or ""):
        if job.settings and job.key:
            _take_key(db, job.id, job.settings, job.key)
    if parents := [job.id for job in jobs if job.frees_batches]:
        db.write(f"UPDATE leasejobs_batch SET key = NULL WHERE {_own_batches(db)}", ids=parents)


def _take_key(db: Database, job_id: int, settings: JobSettings, key: str) -> None:
    """The unique index decides a race. The job takes its handler's current name to be under it."""
    holding = f"key = %(key)s AND key_held AND name IN ({db.listed('%(names)s', 'text')})"
    free_expired = f"""
        UPDATE leasejobs_job SET key_held = false, key_expires_at = NULL
        WHERE {holding} AND coalesce(key_expires_at <= {db.now}, false)"""
    find = f"SELECT id, state FROM leasejobs_job WHERE {holding}"
    take = """
        UPDATE leasejobs_job SET
            name = %(name)s, key = %(key)s, key_held = true, key_expires_at = NULL,
            key_until = %(until)s, key_seconds = %(seconds)s
        WHERE id = %(id)s"""
    names, until = [settings.name, *settings.aliases], settings.key_until
    until, seconds = (until, 0.0) if isinstance(until, str) else ("expired", until)
    holder = "another job"
    for _ in range(_TRIES):
        if holders := db.write(free_expired, find, key=key, names=names):
            holder = "job #{} ({})".format(*holders[0])
            break
        try:
            with db.transaction():
                db.write(take, id=job_id, name=settings.name, key=key, until=until, seconds=seconds)
        except IntegrityError:
            continue
        return
    raise InvalidArguments(
        f"{settings.name}: {holder} holds the key of these arguments, so job #{job_id} would "
        "repeat its work. Nothing was replayed. Give other arguments, or discard the dead letter."
    )


def own_batches(job_id: int) -> list[int]:
    """The batches that another attempt of this job would take for its own, and not open again."""
    db = database()
    statement = f"SELECT id FROM leasejobs_batch WHERE {_own_batches(db)} ORDER BY id"
    return [batch_id for (batch_id,) in db.read(statement, ids=[job_id])]


def _own_batches(db: Database) -> str:
    """Their keys name the job and not the work: the default key, or one that starts with its id."""
    in_any_scope = f"'{SEPARATOR}%%{SEPARATOR}' || parent_job_id"
    starts = ("'job:' || parent_job_id", "parent_job_id", in_any_scope)
    named = " OR ".join(f"key || ':' LIKE {start} || ':%%'" for start in starts)
    return f"{db.in_ids('parent_job_id')} AND ({named})"

"""New jobs. They are written on the caller's connection, and share the fate of its transaction."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import transaction

from django_leasejobs.db import Database, clock, database
from django_leasejobs.db.postgres import Row

from . import notify

_CHUNK_ROWS = 5000
_CHUNK_BYTES = 4 * 1024 * 1024


class JobSettings(NamedTuple):
    """What jobs that are inserted together have in common."""

    name: str
    aliases: tuple[str, ...]
    queue: str
    priority: int
    key_until: float | str
    run_at: datetime | None = None
    delay: float = 0.0
    batch_id: int | None = None


class JobData(NamedTuple):
    """What is one job's own. `args`, `kwargs` and `meta` are encoded."""

    args: str
    kwargs: str
    key: str | None = None
    limit_key: str | None = None
    meta: str | None = None


class Inserted(NamedTuple):
    """A new job, with its times as seconds since the epoch."""

    id: int
    state: str
    enqueued_at: float
    run_at: float


def insert(envelope: JobSettings, content: JobData) -> Inserted | int:
    """Insert one job. If its key is taken, return the id of the job that holds it."""
    db = database()
    own = {name: f"%({name})s" for name, value in content._asdict().items() if value is not None}
    statement = _insert(db, envelope, own)
    if content.key is not None:
        statement += _unless_taken(db, envelope, "%(key)s")
    statement += f" RETURNING id, state, {db.epoch('enqueued_at')}, {db.epoch('run_at')}"
    params = _params(envelope) | content._asdict()
    while not (rows := db.write(statement, **params)):
        # The holder may have let go of the key since, which is what the loop is for.
        if holders := _holders(db, envelope, [content.key]):
            return next(iter(holders.values()))
    job = Inserted(*rows[0])
    notify.send(db, f"{job.state} {envelope.queue}")
    return job


def insert_many(
    envelope: JobSettings, contents: Iterable[JobData], ids: list[int] | None = None
) -> tuple[int, int]:
    """Insert all or none, in flat memory. Return how many were new and how many duplicates.

    The new jobs' ids are added to `ids`, if it is given.
    """
    db = database()
    created = offered = 0
    with transaction.atomic(using=db.connection.alias):
        for rows in _in_locking_order(db, contents):
            if envelope.run_at is None and any(row[2] for row in rows):
                # One instant for all, since keys change the order in which they are written.
                envelope = envelope._replace(run_at=clock() + timedelta(seconds=envelope.delay))
            offered += len(rows)
            created += _insert_chunk(db, envelope, rows, ids)
        if created:
            notify.send(db, notify.POLL)
    return created, offered - created


def _insert(db: Database, envelope: JobSettings, own: dict[str, str]) -> str:
    """`own` has the SQL for each column that is the job's own. The rest keep their defaults.

    It says no more than it must, since parsing is a good part of what one enqueue costs.
    """
    values = own | {name: f"%({name})s" for name in ("name", "queue", "priority")}
    due = "'ready'"
    if "limit_key" in own:
        due = f"CASE WHEN {own['limit_key']} IS NULL THEN 'ready' ELSE 'blocked' END"
    if envelope.run_at is not None:
        run_at = db.instant("%(run_at)s")
        due_at = f"{db.greatest}({run_at}, {db.now})"
        state = f"CASE WHEN {run_at} > {db.now} THEN 'scheduled' ELSE {due} END"
    else:
        run_at = due_at = db.after("%(delay)s") if envelope.delay else db.now
        state = "'scheduled'" if envelope.delay else due
    values |= {"enqueued_at": db.now, "run_at": run_at, "due_at": due_at, "state": state}
    if envelope.batch_id is not None:
        values["batch_id"] = "%(batch_id)s"
    if "key" in own:
        values["key_held"] = f"{own['key']} IS NOT NULL"
        values |= {"key_until": "%(key_until)s", "key_seconds": "%(key_seconds)s"}
    return f"INSERT INTO leasejobs_job ({', '.join(values)}) SELECT {', '.join(values.values())}"


def _unless_taken(db: Database, envelope: JobSettings, key: str) -> str:
    # Not EXISTS, which the planner turns into a join that reads every key for each chunk.
    under_former_name = f"""0 < (
        SELECT count(*) FROM leasejobs_job AS holder
        WHERE holder.key = {key} AND holder.key_held
          AND holder.name IN ({db.listed("%(aliases)s")}))"""
    return f" WHERE NOT {under_former_name if envelope.aliases else 'false'} ON CONFLICT DO NOTHING"


def _params(envelope: JobSettings) -> dict[str, Any]:
    until = envelope.key_until
    return envelope._asdict() | {
        "aliases": list(envelope.aliases),
        "key_until": until if isinstance(until, str) else "expired",
        "key_seconds": 0.0 if isinstance(until, str) else until,
    }


def _holders(db: Database, envelope: JobSettings, keys: list[str | None]) -> dict[str, int]:
    """The jobs that hold these keys. Keys whose time is up are freed first."""
    holding = f"""key_held AND {db.among("key", db.listed("%(keys)s"))}
        AND name IN ({db.listed("%(names)s")})"""
    # Claims skip a locked row, so the waiting job cannot start before the caller has committed.
    lock = db.lock("FOR SHARE") if envelope.key_until == "started" else ""
    rows = db.write(
        f"""UPDATE leasejobs_job SET key_held = false, key_expires_at = NULL
            WHERE {holding} AND coalesce(key_expires_at <= {db.now}, false)""",
        f"SELECT key, id FROM leasejobs_job WHERE {holding} ORDER BY key {lock}",
        keys=keys,
        names=[envelope.name, *envelope.aliases],
    )
    return dict(rows)


def _insert_chunk(
    db: Database, envelope: JobSettings, rows: list[Row], ids: list[int] | None
) -> int:
    # A row is a JobData, and then its id if that is already drawn.
    names = (*JobData._fields, "id")[: len(rows[0])]
    columns = {f"new_{name}": "bigint" if name == "id" else "text" for name in names}
    used = (
        name for name, values in zip(names, zip(*rows, strict=True), strict=True) if any(values)
    )
    statement = _insert(db, envelope, {name: f"new_{name}" for name in used})
    if "id" not in names and any(row[2] for row in rows):
        # With no ids drawn ahead, a row that waited for its key to be freed would lose its place.
        _holders(db, envelope, [row[2] for row in rows if row[2]])
    created = 0
    while rows:
        given = db.given(rows, **columns)
        params = _params(envelope) | given.params
        keys = {row[2] for row in rows} - {None}
        if not keys and ids is None:
            db.write(f"{statement} FROM {given.sql}", **params)
            new, rows = len(rows), []
        else:
            unless_taken = _unless_taken(db, envelope, "new_key")
            added = db.write(
                f"{statement} FROM {given.sql} {unless_taken} RETURNING key, id", **params
            )
            if ids is not None:
                ids.extend(job_id for _, job_id in added)
            if keys := keys - {key for key, _ in added}:
                keys -= _holders(db, envelope, list(keys)).keys()
            new, rows = len(added), [row for row in rows if row[2] in keys]
        created += new
        if db.connection.queries_logged and db.connection.queries_log:
            db.connection.queries_log[-1]["sql"] = statement  # DEBUG would keep every row.
    return created


def _in_locking_order(db: Database, contents: Iterable[JobData]) -> Iterator[list[Row]]:
    """Chunks to insert. Jobs with keys come last and sorted by key, so two calls cannot deadlock.

    They wait in a temporary file, with ids drawn now, which keep the caller's order for running.
    """
    with closing(sqlite3.connect("")) as spool:
        spool.execute("CREATE TABLE waiting (key, id, row)")
        for chunk in _chunks(contents):
            if not db.postgres or all(content[2] is None for content in chunk):
                yield chunk
                continue
            ids = db.read(
                """SELECT nextval(sequence)
                   FROM CAST(pg_get_serial_sequence('leasejobs_job', 'id') AS regclass) AS sequence,
                        generate_series(1, %(count)s)""",
                count=len(chunk),
            )
            spool.executemany(
                "INSERT INTO waiting VALUES (?, ?, ?)",
                ((c[2], n, json.dumps((*c, n))) for c, (n,) in zip(chunk, ids, strict=True)),
            )
        waiting = spool.execute("SELECT row FROM waiting ORDER BY key, id")
        yield from _chunks(json.loads(row) for (row,) in waiting)


def _chunks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    chunk, size = [], 0
    for row in rows:
        chunk.append(row)
        size += len(row[0]) + len(row[1])
        if size > _CHUNK_BYTES or len(chunk) == _CHUNK_ROWS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk

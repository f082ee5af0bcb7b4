"""New jobs. They are written on the caller's connection, and share the fate of its transaction."""

from collections import namedtuple
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import transaction

from django_leasejobs.db import Database, clock, database
from django_leasejobs.values import payloads
from django_leasejobs.values.waits import LINE, TURN, kind_of_wait

from . import debounce, notify
from .conflicts import MAX_TRIES, not_stored
from .fragments import limit_or_turn
from .insert_order import Chunk, in_locking_order


class JobSettings(NamedTuple):
    """The settings that jobs share when they are inserted together."""

    name: str
    aliases: tuple[str, ...]
    queue: str
    priority: int
    key_until: float | str
    run_at: datetime | None = None
    delay: float = 0.0
    batch_id: int | None = None
    # An instant, or seconds after the enqueue.
    expires: datetime | float | None = None
    debounce: float | None = None
    debounce_max: float | None = None
    on_dead: str | None = None  # from `on_dead.encode`

    @property
    def needs_release_2(self) -> bool:
        return bool(self.expires or self.debounce or self.on_dead)


class JobData(NamedTuple):
    """What differs from job to job. `args`, `kwargs` and `meta` are encoded.

    `key`, and the value in `limit_key`, have the scope in them: see `values.scopes`.
    """

    args: str
    kwargs: str
    key: str | None = None
    limit_key: str | None = None
    meta: str | None = None
    scope: str | None = None
    # The values of `ordered_by`, with the scope in it, and of `fair_by`.
    line: str | None = None
    fair_value: str | None = None
    task_id: str | None = None  # of a Celery task

    def for_release_2(self) -> "JobData":
        """The same job, marked so that a worker of release 1 leaves it alone."""
        return self._replace(kwargs=payloads.for_release_2(self.kwargs))


# A JobData with the id that is reserved for it.
_NumberedJob = namedtuple("_NumberedJob", (*JobData._fields, "id"))  # type: ignore[misc]


class Inserted(NamedTuple):
    """A new job, with its times as seconds since the epoch."""

    id: int
    state: str
    enqueued_at: float
    run_at: float
    merged: bool = False  # It was not new: see `debounce`.


def insert(settings: JobSettings, data: JobData) -> Inserted | int:
    """Insert one job. If its key is taken, return the id of the job that holds it."""
    db = database()
    own = {name: f"%({name})s" for name, value in data._asdict().items() if value is not None}
    values = _values(db, settings, own)
    statement = _insert(values)
    if data.key is not None:
        statement += _unless_taken(db, settings, values)
    statement += f" RETURNING id, state, {db.epoch('enqueued_at')}, {db.epoch('run_at')}"
    if settings.debounce:
        statement += ", coalesce(debounce_count, 1) > 1"
    params = _params(settings) | data._asdict()
    for _ in range(MAX_TRIES):
        for row in db.write(statement, **params):
            job = Inserted(*row)
            notify.send(db, f"{kind_of_wait(job.state, _limit_key(data))} {settings.queue}")
            return job.id if job.merged else job
        if data.key is None:
            break
        # The holder may have freed the key since, which is what the loop is for.
        if holders := _holders(db, settings, [data.key]):
            return next(iter(holders.values()))
    raise not_stored("leasejobs_job")


def _limit_key(data: JobData) -> str | None:
    """The limit key that `_with_line_and_turn` stores."""
    fair = TURN if data.scope or data.fair_value else None
    return LINE if data.line else data.limit_key or fair


def insert_many(
    settings: JobSettings, jobs: Iterable[JobData], ids: list[int] | None = None
) -> tuple[int, int]:
    """Insert all or none, in flat memory. Return how many were new and how many duplicates.

    The new jobs' ids are added to `ids`, if it is passed.
    """
    db = database()
    created = offered = 0
    with transaction.atomic(using=db.connection.alias):
        for rows in in_locking_order(db, jobs, _NumberedJob._make):
            if settings.run_at is None and not settings.debounce and any(row.key for row in rows):
                # One instant for all, since keys change the order in which they are written.
                settings = settings._replace(run_at=clock() + timedelta(seconds=settings.delay))
            offered += len(rows)
            created += _insert_chunk(db, settings, rows, ids)
        if created or (offered and settings.debounce):
            notify.send(db, notify.POLL)
    return created, offered - created


def _values(db: Database, settings: JobSettings, own: dict[str, str]) -> dict[str, str]:
    """The SQL for each column, given that for the job's `own`. The rest keep their defaults.

    It says no more than it must, since parsing is a good part of what one enqueue costs.
    """
    if "scope" in own or "line" in own or "fair_value" in own:
        own = _with_line_and_turn(own)
    values = own | {name: f"%({name})s" for name in ("name", "queue", "priority")}
    due = "'ready'"
    if "limit_key" in own:
        due = f"CASE WHEN {own['limit_key']} IS NULL THEN 'ready' ELSE 'blocked' END"
    if settings.run_at is not None:
        run_at = db.instant("%(run_at)s")
        due_at = f"{db.greatest}({run_at}, {db.now})"
        state = f"CASE WHEN {run_at} > {db.now} THEN 'scheduled' ELSE {due} END"
    else:
        run_at = due_at = db.after("%(delay)s") if settings.delay else db.now
        state = "'scheduled'" if settings.delay else due
    values |= {"enqueued_at": db.now, "run_at": run_at, "due_at": due_at, "state": state}
    if settings.batch_id is not None:
        values["batch_id"] = "%(batch_id)s"
    if "key" in own:
        values["key_held"] = f"{own['key']} IS NOT NULL"
        values |= {"key_until": "%(key_until)s", "key_seconds": "%(key_seconds)s"}
    if isinstance(settings.expires, datetime):
        values["expires_at"] = db.instant("%(expires)s")
    elif settings.expires:
        values["expires_at"] = db.after("%(expires)s")
    if settings.on_dead:
        values["on_dead"] = "%(on_dead)s"
    if settings.debounce and "key" in own:
        values |= debounce.first_wait(db, values)
    return values


def _insert(values: dict[str, str]) -> str:
    return f"INSERT INTO leasejobs_job ({', '.join(values)}) SELECT {', '.join(values.values())}"


def _with_line_and_turn(own: dict[str, str]) -> dict[str, str]:
    """Add the columns that `turns` and `lines` read."""
    own = dict(own)
    scope, value = own.get("scope", "NULL"), own.pop("fair_value", "NULL")
    limit_key, turn_key = own.get("limit_key", "NULL"), f"coalesce({scope}, {value})"
    own["turn_key"] = turn_key
    own["turn_subkey"] = f"coalesce(CASE WHEN {scope} IS NOT NULL THEN {value} END, '')"
    own["limit_key"] = limit_or_turn(limit_key, turn_key)
    if line := own.get("line"):
        own["behind"] = f"CASE WHEN {line} IS NOT NULL THEN true END"
        own["line_limit_key"] = limit_key
        own["limit_key"] = f"CASE WHEN {line} IS NULL THEN {own['limit_key']} ELSE '{LINE}' END"
    return own


def _unless_taken(db: Database, settings: JobSettings, values: dict[str, str]) -> str:
    key, action = values.get("key", "NULL"), "DO NOTHING"
    if settings.debounce:
        own_time = db.after("%(delay)s") if settings.delay else None
        own_time = db.instant("%(run_at)s") if settings.run_at else own_time
        action = debounce.merge(db, values, own_time, has_max=settings.debounce_max is not None)
    # Not EXISTS, which the planner turns into a join that reads every key for each chunk.
    under_former_name = f"""0 < (
        SELECT count(*) FROM leasejobs_job AS holder
        WHERE holder.key = {key} AND holder.key_held
          AND holder.name IN ({db.listed("%(aliases)s", "text")}))"""
    return f""" WHERE NOT {under_former_name if settings.aliases else "false"}
        ON CONFLICT {db.taken_key} {action}"""


def _params(settings: JobSettings) -> dict[str, Any]:
    until = settings.key_until
    return settings._asdict() | {
        "aliases": list(settings.aliases),
        "key_until": until if isinstance(until, str) else "expired",
        "key_seconds": 0.0 if isinstance(until, str) else until,
    }


def _holders(db: Database, settings: JobSettings, keys: list[str | None]) -> dict[str, int]:
    """The jobs that hold these keys. Keys whose time is up are freed first.

    For a debounced enqueue there are none: it is repeated until it has merged or been inserted.
    """
    if settings.debounce:
        debounce.free_keys(db, keys, settings.name, settings.aliases, settings.batch_id)
        return {}
    holding = f"""key_held AND {db.among("key", db.listed("%(keys)s", "text"))}
        AND name IN ({db.listed("%(names)s", "text")})"""
    # Claims skip a locked row, so the waiting job cannot start before the caller has committed.
    lock = db.lock("FOR SHARE") if settings.key_until == "started" else ""
    will_not_start = f"""expires_at <= {db.now} AND finished_at IS NULL
        AND (leased_until IS NULL OR unstarted_token = token)"""
    free = f"""
        UPDATE leasejobs_job SET key_held = false, key_expires_at = NULL
        WHERE {holding} AND coalesce(key_expires_at <= {db.now} OR ({will_not_start}), false)"""
    find = f"SELECT key, id FROM leasejobs_job WHERE {holding} ORDER BY key {lock}"
    return dict(db.write(free, find, keys=keys, names=[settings.name, *settings.aliases]))


def _insert_chunk(db: Database, settings: JobSettings, rows: Chunk, ids: list[int] | None) -> int:
    if settings.debounce:  # One statement cannot merge twice into a job, so the last call wins.
        rows = list({row.key or place: row for place, row in enumerate(rows)}.values())
    values = dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True))
    columns = {f"new_{name}": "bigint" if name == "id" else "text" for name in values}
    sql = _values(db, settings, {name: f"new_{name}" for name in values if any(values[name])})
    statement = _insert(sql)
    if "id" not in values and any(values["key"]):
        # With no ids reserved, a row that waited for its key to be freed would lose its place.
        _holders(db, settings, [row.key for row in rows if row.key])
    created = 0
    for _ in range(MAX_TRIES):
        table = db.table(rows, **columns)
        params = _params(settings) | table.params
        keys = {row.key for row in rows} - {None}
        if not keys and ids is None:
            db.write(f"{statement} FROM {table.sql}", **params)
            new, rows = len(rows), []
        else:
            source = f"{table.sql} {_unless_taken(db, settings, sql)}"
            returned = "key, id, coalesce(debounce_count, 1) = 1"
            written = db.write(f"{statement} FROM {source} RETURNING {returned}", **params)
            added = [job_id for _, job_id, is_new in written if is_new]
            if ids is not None:
                ids.extend(added)
            if keys := keys - {key for key, _, _ in written}:
                keys -= _holders(db, settings, list(keys)).keys()
            new, rows = len(added), [row for row in rows if row.key in keys]
        created += new
        if db.connection.queries_logged and db.connection.queries_log:
            db.connection.queries_log[-1]["sql"] = statement  # DEBUG would keep every row.
        if not rows:
            return created
    raise not_stored("leasejobs_job")

"""The records of workflows. Each write is fenced, and locks its job until it has committed.

So the next holder of a job finds every record that an earlier holder was able to write.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django_leasejobs.db import Database, database
from django_leasejobs.db.base import RowTable
from django_leasejobs.values.step_labels import step_label

from .claim import Lease
from .fence import FENCE, lease_table, lock_held
from .tuning import write_joined


class Identity(NamedTuple):
    """What tells a record from the others of its job."""

    kind: str
    name: str
    key: str
    number: int

    @property
    def label(self) -> str:
        return step_label(*self)


class StepRecord(NamedTuple):
    """A row of the step table. `args`, `kwargs` and `result` are encoded."""

    kind: str
    name: str
    key: str
    number: int
    position: int = 0
    state: str = "waiting"
    args: str | None = None
    kwargs: str | None = None
    result: str | None = None
    attempts: int = 0
    failures: int = 0
    exception: str | None = None
    error: str | None = None
    frame: str | None = None
    traceback: str | None = None
    handled: bool | None = None
    undo_module: str | None = None
    batch_id: int | None = None

    @property
    def identity(self) -> Identity:
        return Identity(self.kind, self.name, self.key, self.number)

    @property
    def is_final(self) -> bool:
        return self.state in {"done", "failed", "timed_out"}


class Entry(NamedTuple):
    """A record to write, and what changes with it."""

    lease: Lease
    record: StepRecord
    # How long the attempt took.
    seconds: float = 0.0
    # When a new sleep or wait ends: an instant, or seconds from now.
    until: datetime | float | None = None
    # New values for the job's columns. The kwargs are marked, to keep release 1 from the job.
    workflow: str | None = None
    marked_kwargs: str | None = None


# The condition that a row of the step table is the one in the parameters of `params`.
THIS_STEP = """step.job_id = %(job)s AND step.kind = %(of_kind)s AND step.name = %(of_name)s
    AND step.key = %(of_key)s AND step.number = %(of_number)s"""

_NUMBERS = ("number", "position", "attempts", "failures", "batch_id")
_TYPES = dict.fromkeys(_NUMBERS, "bigint") | {"handled": "boolean"}
_COLUMNS = {f"new_{name}": _TYPES.get(name, "text") for name in StepRecord._fields}
_OTHERS = {"took": "float8", "ends_in": "float8", "ends_at": "timestamptz"}
_OTHERS |= {"new_workflow": "text", "marked_kwargs": "text"}
_CHANGES = ", ".join(f"{name} = excluded.{name}" for name in StepRecord._fields[4:])


def params(job_id: int, identity: Identity) -> dict[str, Any]:
    return {"job": job_id} | {f"of_{name}": value for name, value in identity._asdict().items()}


def load(job_id: int) -> list[StepRecord]:
    statement = f"""
        SELECT {", ".join(StepRecord._fields)} FROM leasejobs_step
        WHERE job_id = %(id)s ORDER BY position"""
    return [StepRecord(*row) for row in database().read(statement, id=job_id)]


def save(entry: Entry, *then: str, **more: Any) -> bool | None:
    """Write a record, and `then` in the same message.

    Return whether the job is to be cancelled, or None if its lease is lost.
    """
    db = database()
    rows = _table(db, [entry])
    held = f"""
        SELECT incoming.* FROM {rows.sql} JOIN leasejobs_job ON {db.same_job} AND {FENCE}
        {db.lock("FOR NO KEY UPDATE OF leasejobs_job")}"""
    saved = write_joined(db, rows, *_statements(db, held, [entry]), *then, **more)
    return bool(saved[0][3]) if saved else None


def save_many(entries: Sequence[Entry]) -> list[bool | None]:
    """`save` for many jobs, in one commit. None may also mean that the job's row was locked."""
    db = database()
    rows = _table(db, entries)
    saved = write_joined(db, rows, *_statements(db, lock_held(db, rows), entries))
    cancels = {tuple(written): bool(cancel) for *written, cancel in saved}
    return [cancels.get((*entry.lease, entry.record.position)) for entry in entries]


def _table(db: Database, entries: Sequence[Entry]) -> RowTable:
    rows = [
        (*lease, *record, seconds, *_split(until), workflow, marked_kwargs)
        for lease, record, seconds, until, workflow, marked_kwargs in entries
    ]
    return lease_table(db, rows, **_COLUMNS, **_OTHERS)


def _split(until: datetime | float | None) -> tuple[float | None, datetime | None]:
    return (None, until) if isinstance(until, datetime) else (until, None)


def _statements(db: Database, held: str, entries: Sequence[Entry]) -> list[str]:
    its_job = "FROM leasejobs_job AS job WHERE job.id = job_id"
    write = f"""
        WITH held AS MATERIALIZED ({held})
        INSERT INTO leasejobs_step (
            job_id, {", ".join(StepRecord._fields)}, started_at, finished_at, until)
        SELECT job_id, {", ".join(_COLUMNS)}, {db.after("-took")},
            CASE WHEN new_state IN ('done', 'failed', 'timed_out') THEN {db.now} END,
            CASE WHEN ends_in IS NULL THEN ends_at ELSE {db.after("ends_in")} END
        FROM held WHERE true
        ON CONFLICT (job_id, kind, name, key, number) DO UPDATE SET {_CHANGES},
            started_at = CASE WHEN leasejobs_step.state = 'rewound' THEN excluded.started_at
                              ELSE leasejobs_step.started_at END,
            finished_at = coalesce(leasejobs_step.finished_at, excluded.finished_at),
            until = coalesce(leasejobs_step.until, excluded.until)
        RETURNING job_id, (SELECT token {its_job}), position, (SELECT cancel_requested {its_job})"""
    if not any(entry.workflow for entry in entries):
        return [write]
    # However a job with undos or children ends, a worker gets to see it: see `watches.notice`.
    mark = f"""
        WITH held AS MATERIALIZED ({held})
        UPDATE leasejobs_job SET
            workflow = CASE WHEN workflow = 'undoable' THEN workflow ELSE new_workflow END,
            kwargs = coalesce(marked_kwargs, kwargs),
            watched = CASE WHEN needs_watch > 0 THEN true ELSE watched END
        FROM (SELECT job_id, max(new_workflow) AS new_workflow, max(marked_kwargs) AS marked_kwargs,
                  count(new_undo_module) + count(new_batch_id) AS needs_watch
              FROM held WHERE new_workflow IS NOT NULL GROUP BY job_id) AS marks
        WHERE {db.same_job}"""
    return [write, mark]


def start_over(entry: Entry, args: str, kwargs: str) -> bool | None:
    """Replace a job's history with one record, and its arguments with these. Return as `save`."""
    db, job_id = database(), entry.lease[0]
    with db.transaction():
        if (cancel := save(entry)) is not False:
            return cancel
        let_go = f"""
            UPDATE leasejobs_batch SET parent_job_id = NULL, awaited_job_id = NULL
            WHERE {db.among("id", "SELECT batch_id FROM leasejobs_step WHERE job_id = %(id)s")}"""
        change = """
            UPDATE leasejobs_job SET args = %(args)s, kwargs = %(kwargs)s, workflow = 'recorded',
                checkpoint = NULL, progress_done = NULL, progress_total = NULL, failures = 0
            WHERE id = %(id)s"""
        db.write(
            let_go,
            "DELETE FROM leasejobs_wait WHERE job_id = %(id)s",
            "DELETE FROM leasejobs_sharedchild WHERE job_id = %(id)s",
            "DELETE FROM leasejobs_step WHERE job_id = %(id)s AND kind <> 'start_over'",
            change,
            id=job_id, args=args, kwargs=kwargs,
        )  # fmt: skip
    return False

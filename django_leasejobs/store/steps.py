"""The records of workflows. Each write is fenced, and locks its job until it has committed.

So the next holder of a job finds every record that an earlier holder was able to write.
"""

from datetime import datetime
from typing import Any, NamedTuple

from django_leasejobs.db import database
from django_leasejobs.values.step_labels import step_label

from .claim import Lease
from .fence import FENCE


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

_COLUMNS = ", ".join(StepRecord._fields)
_VALUES = ", ".join(f"%({name})s" for name in StepRecord._fields)
_CHANGES = ", ".join(f"{name} = excluded.{name}" for name in StepRecord._fields[4:])


def params(job_id: int, identity: Identity) -> dict[str, Any]:
    return {"job": job_id} | {f"of_{name}": value for name, value in identity._asdict().items()}


def load(job_id: int) -> list[StepRecord]:
    statement = f"SELECT {_COLUMNS} FROM leasejobs_step WHERE job_id = %(id)s ORDER BY position"
    return [StepRecord(*row) for row in database().read(statement, id=job_id)]


def save(entry: Entry, *then: str, **more: Any) -> bool | None:
    """Write a record, and `then` in the same message.

    Return whether the job is to be cancelled, or None if its lease is lost.
    """
    db, record = database(), entry.record
    held = f"""FROM leasejobs_job AS job, (SELECT CAST(%(token)s AS bigint) AS job_token) AS lease
        WHERE job.id = %(job)s AND {FENCE}"""
    until = "NULL"
    if entry.until is not None:
        until = (db.instant if isinstance(entry.until, datetime) else db.after)("%(until)s")
    write = f"""
        INSERT INTO leasejobs_step (job_id, {_COLUMNS}, started_at, finished_at, until)
        SELECT job.id, {_VALUES}, {db.after("-CAST(%(took)s AS float8)")},
            {db.now if record.is_final else "NULL"}, {until}
        {held} {db.lock("FOR NO KEY UPDATE OF job")}
        ON CONFLICT (job_id, kind, name, key, number) DO UPDATE SET {_CHANGES},
            started_at = CASE WHEN leasejobs_step.state = 'rewound' THEN excluded.started_at
                              ELSE leasejobs_step.started_at END,
            finished_at = coalesce(leasejobs_step.finished_at, excluded.finished_at),
            until = coalesce(leasejobs_step.until, excluded.until)
        RETURNING (SELECT cancel_requested FROM leasejobs_job WHERE id = %(job)s)"""
    # However a job with undos or children ends, a worker gets to see it: see `watches.notice`.
    watched = ", watched = true" if record.undo_module or record.batch_id else ""
    mark = f"""
        UPDATE leasejobs_job SET kwargs = coalesce(%(marked)s, kwargs) {watched},
            workflow = CASE WHEN workflow = 'undoable' THEN workflow ELSE %(stage)s END
        WHERE id = (SELECT job.id {held})"""
    values = record._asdict() | params(entry.lease[0], record.identity) | more
    values |= {"token": entry.lease[1], "took": entry.seconds, "until": entry.until}
    values |= {"stage": entry.workflow, "marked": entry.marked_kwargs}
    saved = db.write(write, *[mark] * bool(entry.workflow), *then, **values)
    return bool(saved[0][0]) if saved else None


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

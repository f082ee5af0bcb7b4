"""A workflow's side of sleeps and events. `wake` is the workers' side.

No wake-up is lost, because of an order: a job commits its wait and then looks for the event, and
a worker looks for waits only after the event has committed. One of the two finds the other.
"""

from datetime import datetime
from typing import NamedTuple

from django_leasejobs.db import database

from . import notify, steps
from .fence import FENCE
from .steps import THIS_STEP, Entry, Identity


class Look(NamedTuple):
    # Whether the event was sent before the wait's timeout, and its encoded data.
    arrived: bool
    data: str | None
    # Seconds until the sleep or the wait ends.
    left: float | None

    @property
    def is_over(self) -> bool:
        return bool(self.arrived) or (self.left is not None and self.left <= 0)


def send(name: str, data: str | None, keep: float | None) -> bool:
    """Store an event in the caller's transaction. Return False if one has this name already."""
    db = database()
    expires_at = "NULL" if keep is None else db.after("%(keep)s")
    forget = f"DELETE FROM leasejobs_event WHERE name = %(name)s AND expires_at <= {db.now}"
    store = f"""
        INSERT INTO leasejobs_event (name, data, sent_at, expires_at)
        VALUES (%(name)s, %(data)s, {db.now}, {expires_at})
        ON CONFLICT (name) DO NOTHING RETURNING 1"""
    if first := bool(db.write(forget, store, name=name, data=data, keep=keep)):
        notify.send(db, notify.WAKE)
    return first


def begin(entry: Entry, event: str | None = None) -> bool | None:
    """Write a record that waits, and the row by which workers wake its job. Return as `save`.

    A gather's row is due at once, so that a worker chooses a child to watch.
    """
    db = database()
    statement = f"""
        INSERT INTO leasejobs_wait (job_id, step_id, event, batch_id, due_at)
        SELECT step.job_id, step.id, %(event)s, step.batch_id,
            CASE WHEN step.batch_id IS NULL THEN step.until ELSE {db.now} END
        FROM leasejobs_step AS step, leasejobs_job AS job,
            (SELECT CAST(%(token)s AS bigint) AS job_token) AS lease
        WHERE {THIS_STEP} AND job.id = %(job)s AND {FENCE}
        ON CONFLICT (step_id) DO UPDATE SET
            event = excluded.event, batch_id = excluded.batch_id, due_at = excluded.due_at,
            arrived = false, watched_job_id = NULL"""
    return steps.save(entry, statement, event=event)


def end(entry: Entry) -> bool | None:
    """Write the record of a wait that is over, and delete its row. Return as `save`."""
    statement = f"""
        DELETE FROM leasejobs_wait WHERE step_id = (
            SELECT id FROM leasejobs_step AS step WHERE {THIS_STEP} AND state <> 'waiting')"""
    return steps.save(entry, statement)


def look(job_id: int, identity: Identity, event: str | None = None) -> Look | None:
    """How a recorded sleep or wait stands. None if the record is gone."""
    db = database()
    statement = f"""
        SELECT sent.id IS NOT NULL, sent.data, {db.seconds_until("until")}
        FROM leasejobs_step AS step LEFT JOIN leasejobs_event AS sent
            ON sent.name = %(event)s AND coalesce(sent.sent_at <= until, true)
            AND coalesce(sent.expires_at > step.started_at, true)
        WHERE {THIS_STEP}"""
    rows = db.read(statement, event=event, **steps.params(job_id, identity))
    return Look(*rows[0]) if rows else None


def end_sleeps(job_ids: list[int]) -> list[int]:
    """End these jobs' sleeps now. Return the jobs that had any. The caller makes them due."""
    db = database()
    sleeps = f"{db.in_ids('job_id')} AND kind = 'sleep' AND state = 'waiting'"
    # Not the sleep of a running job, which may be about to store its own delay.
    at_rest = """(SELECT finished_at IS NULL AND leased_until IS NULL
        FROM leasejobs_job AS job WHERE job.id = job_id)"""
    shorten = f"""
        UPDATE leasejobs_step SET until = {db.now}
        WHERE {sleeps} AND until > {db.now} AND {at_rest} RETURNING job_id"""
    wake = f"""
        UPDATE leasejobs_wait SET due_at = {db.now}
        WHERE {db.among("step_id", f"SELECT id FROM leasejobs_step WHERE {sleeps}")}"""
    if ended := {job_id for (job_id,) in db.write(shorten, wake, ids=job_ids)}:
        notify.send(db, notify.WAKE)
    return sorted(ended)


def end_sleeps_by(until: datetime) -> None:
    """For a test that treats `until` as the present: end the sleeps that it passes."""
    db = database()
    statement = f"""
        UPDATE leasejobs_step SET until = {db.now} WHERE kind = 'sleep' AND state = 'waiting'
          AND until > {db.now} AND until <= {db.instant("%(until)s")}"""
    db.write(statement, until=until)


def time_out_by(until: datetime) -> bool:
    """For a test that treats `until` as the present: end the earliest wait that it passes."""
    db = database()
    first = f"""
        SELECT step_id FROM leasejobs_wait
        WHERE due_at > {db.now} AND due_at <= {db.instant("%(until)s")} ORDER BY due_at LIMIT 1"""
    shorten = f"UPDATE leasejobs_step SET until = {db.now} WHERE id = ({first})"
    wake = f"UPDATE leasejobs_wait SET due_at = {db.now} WHERE step_id = ({first}) RETURNING 1"
    return bool(db.write(shorten, wake, until=until))

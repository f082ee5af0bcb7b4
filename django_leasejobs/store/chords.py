"""Counting a chord's members. Each counts once, by its task id, however often it runs."""

from typing import Any, NamedTuple

from django_leasejobs.db import Database, database

from .claim import Lease


class Count(NamedTuple):
    size: int | None
    succeeded: int
    failed: int
    shape: str | None
    fired: bool

    @property
    def all_ended(self) -> bool:
        return (
            not self.fired and self.size is not None and self.succeeded + self.failed >= self.size
        )


class Part(NamedTuple):
    task_id: str
    position: int | None
    payload: str
    failed_job_id: int | None = None
    failed_token: int | None = None

    @property
    def cause(self) -> Lease | None:
        if self.failed_job_id is None:
            return None
        return self.failed_job_id, self.failed_token or 0


def _change(db: Database, group_id: str, changes: str, **params: Any) -> Count:
    """Change the chord's row, which is made if need be, and stays locked until the commit."""
    make = f"""
        INSERT INTO leasejobs_chord (group_id, changed_at) VALUES (%(group)s, {db.now})
        ON CONFLICT (group_id) DO NOTHING"""
    change = f"""
        UPDATE leasejobs_chord SET {changes}, changed_at = {db.now} WHERE group_id = %(group)s
        RETURNING size + added, succeeded, failed, shape, fired"""
    [row] = db.write(make, change, group=group_id, **params)
    return Count(*row)


def begin(group_id: str, shape: str | None) -> None:
    """Start from nothing, since a frozen chord can be sent again under the same id."""
    db = database()
    changes = """shape = %(shape)s, size = NULL, added = 0, succeeded = 0, failed = 0,
        fired = false, errbacks_called = false"""
    _change(db, group_id, changes, shape=shape)
    _delete_parts(db, group_id)


def set_size(group_id: str, size: int) -> None:
    _change(database(), group_id, "size = %(size)s", size=size)


def add_member(group_id: str) -> None:
    _change(database(), group_id, "added = added + 1")


def end_member(group_id: str, part: Part) -> Count:
    """Store how a member ended, in the open transaction. A success replaces a failure."""
    db = database()
    count = _change(db, group_id, "fired = fired")
    find = """
        SELECT failed_job_id IS NOT NULL FROM leasejobs_chordpart
        WHERE group_id = %(group)s AND task_id = %(task_id)s"""
    failed_before = [bool(row[0]) for row in db.read(find, group=group_id, task_id=part.task_id)]
    if count.fired or failed_before == [False]:
        return count
    store = """
        INSERT INTO leasejobs_chordpart
            (group_id, task_id, position, payload, failed_job_id, failed_token)
        VALUES (%(group)s, %(task_id)s, %(position)s, %(payload)s,
            %(failed_job_id)s, %(failed_token)s)
        ON CONFLICT (group_id, task_id) DO UPDATE SET payload = excluded.payload,
            failed_job_id = excluded.failed_job_id, failed_token = excluded.failed_token"""
    db.write(store, group=group_id, **part._asdict())
    fails = int(part.cause is not None)
    changes = "succeeded = succeeded + %(succeeded)s, failed = failed + %(failed)s"
    return _change(db, group_id, changes, succeeded=1 - fails, failed=fails - len(failed_before))


def parts(group_id: str, *, failed: bool) -> list[Part]:
    """In the header's order. A member that was added follows the one that added it."""
    statement = f"""
        SELECT task_id, position, payload, failed_job_id, failed_token FROM leasejobs_chordpart
        WHERE group_id = %(group)s AND failed_job_id IS {"NOT NULL" if failed else "NULL"}
        ORDER BY position NULLS LAST, id {"LIMIT 1" if failed else ""}"""
    return [Part(*row) for row in database().read(statement, group=group_id)]


def fire(group_id: str) -> None:
    db = database()
    _change(db, group_id, "fired = true")
    _delete_parts(db, group_id)


def take_errbacks(group_id: str) -> bool:
    """Return True to the first caller alone."""
    db = database()
    _change(db, group_id, "fired = fired")
    statement = """
        UPDATE leasejobs_chord SET errbacks_called = true
        WHERE group_id = %(group)s AND NOT errbacks_called RETURNING 1"""
    return bool(db.write(statement, group=group_id))


def _delete_parts(db: Database, group_id: str) -> None:
    db.write("DELETE FROM leasejobs_chordpart WHERE group_id = %(group)s", group=group_id)


def prune(keep: float, limit: int) -> int:
    """Delete old chords that have fired, or that never can because a failed member is gone."""
    db = database()
    picked = f"""
        SELECT id FROM leasejobs_chord AS chord
        WHERE changed_at < {db.after(str(-keep))} AND (fired OR size IS NULL AND errbacks_called
            OR EXISTS (
                SELECT 1 FROM leasejobs_chordpart AS part
                WHERE part.group_id = chord.group_id AND failed_job_id IS NOT NULL
                  AND (SELECT id FROM leasejobs_job WHERE id = failed_job_id) IS NULL))
        LIMIT %(limit)s {db.lock("FOR UPDATE SKIP LOCKED")}"""
    statement = f"DELETE FROM leasejobs_chord WHERE {db.among('id', picked)} RETURNING group_id"
    with db.transaction():
        groups = [group for (group,) in db.write(statement, limit=limit)]
        if groups:
            among = db.among("group_id", db.listed("%(groups)s", "text"))
            db.write(f"DELETE FROM leasejobs_chordpart WHERE {among}", groups=groups)
    return len(groups)

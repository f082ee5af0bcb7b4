"""The children of a gather: the members of its batch, and any jobs that held their keys."""

from collections.abc import Iterator

from django_leasejobs.db import database
from django_leasejobs.db.planner import STOP_EARLY

from . import members, notify, undo

_PAGE = 1000


def pending(job_id: str, batch_id: str) -> str:
    """An expression for the id of a child that has not ended, or NULL."""
    shared = f"""
        SELECT child_id FROM leasejobs_sharedchild AS shared
        WHERE shared.job_id = {job_id} AND shared.batch_id = {batch_id}
          AND (SELECT finished_at IS NULL FROM leasejobs_job AS child WHERE child.id = child_id)
        ORDER BY place DESC LIMIT 1"""
    return f"coalesce({members.pending(batch_id)}, ({shared}))"


def any_pending(job_id: int, batch_id: int) -> bool:
    query = pending("%(job)s", "%(batch)s")
    found = database().value(f"SELECT {query}", planner=STOP_EARLY, job=job_id, batch=batch_id)
    return found is not None


def create_batch(job_id: int) -> int:
    """It needs no key, since it commits with the gather's record."""
    db = database()
    statement = f"""
        INSERT INTO leasejobs_batch (parent_job_id, gathered, created_at)
        VALUES (%(job)s, true, {db.now}) RETURNING id"""
    [(batch_id,)] = db.write(statement, job=job_id)
    return int(batch_id)


def share(job_id: int, batch_id: int, place: int, child_id: int) -> None:
    """Take another job for the child in this place. It is then not pruned before its new parent."""
    statement = """
        INSERT INTO leasejobs_sharedchild (job_id, batch_id, place, child_id)
        VALUES (%(job)s, %(batch)s, %(place)s, %(child)s)"""
    database().write(statement, job=job_id, batch=batch_id, place=place, child=child_id)


def shared(job_id: int, batch_id: int) -> Iterator[tuple[int, int]]:
    """The place and the id of each shared child, in order."""
    statement = f"""
        SELECT place, child_id FROM leasejobs_sharedchild
        WHERE job_id = %(job)s AND batch_id = %(batch)s AND place > %(after)s
        ORDER BY place LIMIT {_PAGE}"""
    after = -1
    while page := database().read(statement, job=job_id, batch=batch_id, after=after):
        yield from page
        after = page[-1][0]


def member_count(batch_id: int) -> int:
    statement = "SELECT coalesce(max(total), 0) FROM leasejobs_batch WHERE id = %(id)s"
    return int(database().value(statement, id=batch_id))


def cancel(job_id: int) -> None:
    """Have workers cancel the job's own children. It stops waiting for those that it shares."""
    db = database()
    unshare = f"DELETE FROM leasejobs_sharedchild WHERE {db.in_ids('job_id')}"
    undo.give_up_children(db, [job_id])
    db.write(unshare, ids=[job_id])
    notify.send(db, notify.POLL)

"""Reading what jobs returned: one job for its waiter, or a batch's members page by page."""

from typing import NamedTuple

from django_leasejobs.db import database
from django_leasejobs.db.planner import STOP_EARLY

_PAGE_ROWS = 1000
_PAGE_BYTES = 4 * 1024 * 1024


class JobResult(NamedTuple):
    id: int
    name: str
    state: str
    result: str | None  # encoded
    error: str | None  # of a dead job's latest letter


_COLUMNS = """id, name, state, result, CASE WHEN state = 'dead' THEN (
    SELECT error FROM leasejobs_deadletter WHERE job_id = job.id ORDER BY token DESC LIMIT 1) END"""
# Members that are done are in no index of their batch, so the primary key finds them.
_MEMBERS = "leasejobs_job AS job WHERE id BETWEEN %(first)s AND %(last)s AND batch_id = %(batch)s"


class Members(NamedTuple):
    """The members of a batch whose ids are from `first` to `last`."""

    batch: int
    first: int
    last: int


def of_job(job_id: int) -> JobResult | None:
    statement = f"SELECT {_COLUMNS} FROM leasejobs_job AS job WHERE id = %(id)s"
    return next(map(JobResult._make, database().read(statement, id=job_id)), None)


def add_waiter(job_id: int) -> bool:
    """Have the job's end announced. Return False if its row is locked, or if it has ended."""
    db = database()
    free = f"""
        SELECT id FROM leasejobs_job WHERE id = %(id)s AND finished_at IS NULL
        {db.lock("FOR NO KEY UPDATE SKIP LOCKED")}"""
    statement = f"""
        UPDATE leasejobs_job SET has_waiter = true WHERE {db.among("id", free)} RETURNING 1"""
    return bool(db.write(statement, id=job_id))


def members_of(batch_id: int) -> Members | None:
    """None if the batch was pruned."""
    statement = """
        SELECT id, coalesce(first_member_id, 1), coalesce(last_member_id, 0)
        FROM leasejobs_batch WHERE id = %(id)s"""
    return next(map(Members._make, database().read(statement, id=batch_id)), None)


def survey(members: Members) -> tuple[int, int | None]:
    """How many of the members are stored, and the id of the first that is not done."""
    statement = f"SELECT count(*), min(CASE WHEN state <> 'done' THEN id END) FROM {_MEMBERS}"
    [(stored, not_done)] = database().read(statement, **members._asdict())
    return stored, not_done


def first_page(members: Members) -> list[JobResult]:
    """The first members, by id. A page ends after a number of rows or of bytes."""
    db = database()
    sizes = f"SELECT id, {db.size('result')} FROM {_MEMBERS} ORDER BY id LIMIT {_PAGE_ROWS}"
    page, room = members._replace(last=0), _PAGE_BYTES
    for last, size in db.read(sizes, planner=STOP_EARLY, **members._asdict()):
        page, room = Members(members.batch, members.first, last), room - (size or 0)
        if room <= 0:
            break
    statement = f"SELECT {_COLUMNS} FROM {_MEMBERS} ORDER BY id"
    return [JobResult(*row) for row in db.read(statement, **page._asdict())]

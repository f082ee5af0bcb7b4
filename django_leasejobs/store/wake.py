"""Waking the jobs that are `waiting`. An idle worker reads no wait until it is due.

A wait falls due at its timeout, when its event is delivered, or when the child that it watches
has ended. It stays due while its job is leased, so it cannot be missed by a job that is about to
suspend. A job that is woken without cause only looks, and waits again.
"""

from django_leasejobs.db import Database, database
from django_leasejobs.db.planner import KEEP_PLAN, NO_FULL_SCAN, NO_JIT, STOP_EARLY

from . import children, notify, watches
from .fragments import DUE_STATE, KIND

_NEW_EVENTS = "FROM leasejobs_event WHERE NOT delivered ORDER BY sent_at"


def probe(db: Database) -> str:
    """A query for the seconds until there is an event to deliver or a wait that is due."""
    return f"""SELECT coalesce(
        (SELECT CAST(0 AS float8) {_NEW_EVENTS} LIMIT 1),
        (SELECT {db.seconds_until("due_at")} FROM leasejobs_wait
         WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1))"""


def wake(limit: int) -> tuple[int, list[tuple[str, str]]]:
    """Do one batch of work. Return how many rows it dealt with, and where jobs now wait."""
    db = database()
    seconds = db.value(probe(db), planner=STOP_EARLY + KEEP_PLAN)
    if seconds is None or seconds > 0:
        return 0, []
    with db.transaction():
        delivered = _deliver(db, limit)
    with db.transaction():
        due, places = _wake_due(db, limit)
    return delivered + due, places


def _deliver(db: Database, limit: int) -> int:
    """Make the waits of new events due. An event with many waits takes several calls."""
    new = f"SELECT id {_NEW_EVENTS} LIMIT %(limit)s {db.lock('FOR NO KEY UPDATE SKIP LOCKED')}"
    if not (ids := [event for (event,) in db.write(new, planner=STOP_EARLY, limit=limit)]):
        return 0
    names = f"SELECT name FROM leasejobs_event WHERE {db.in_ids()}"
    waits = f"""
        SELECT id FROM leasejobs_wait
        WHERE event IS NOT NULL AND {db.among("event", names)} AND arrived = false
        LIMIT %(limit)s"""
    tell = f"""
        UPDATE leasejobs_wait SET arrived = true, due_at = {db.now}
        WHERE {db.among("id", waits)} RETURNING 1"""
    if len(db.write(tell, planner=STOP_EARLY + NO_FULL_SCAN, ids=ids, limit=limit)) < limit:
        db.write(f"UPDATE leasejobs_event SET delivered = true WHERE {db.in_ids()}", ids=ids)
    return len(ids)


def _wake_due(db: Database, limit: int) -> tuple[int, list[tuple[str, str]]]:
    its_job = "FROM leasejobs_job AS job WHERE job.id = job_id"
    # A job that is gone, as when release 1 has pruned it, is at rest too.
    pick = f"""
        SELECT id, job_id FROM leasejobs_wait
        WHERE due_at <= {db.now} AND (SELECT leased_until {its_job}) IS NULL
        ORDER BY due_at LIMIT %(limit)s {db.lock("FOR NO KEY UPDATE SKIP LOCKED")}"""
    due: dict[int, int] = dict(db.write(pick, planner=STOP_EARLY + NO_JIT, limit=limit))
    if not due:
        return 0, []
    # With its wait locked, a job that is not `waiting` here cannot become so without renewing it.
    gathers = f"""
        SELECT id, (SELECT CASE WHEN state = 'waiting' THEN 'waiting'
                                WHEN leased_until IS NOT NULL THEN 'leased' END {its_job}),
            CASE WHEN batch_id IS NOT NULL
                 THEN {children.pending("wait.job_id", "wait.batch_id")} END
        FROM leasejobs_wait AS wait WHERE {db.in_ids()}"""
    found = db.read(gathers, planner=STOP_EARLY + NO_JIT, ids=list(due))
    watched = watches.watch(
        db, [child for _, state, child in found if child and state == "waiting"]
    )
    ready = [due[wait] for wait, state, child in found if state == "waiting" and not child]
    free = f"""
        SELECT id FROM leasejobs_job WHERE {db.in_ids()}
        {db.lock("FOR NO KEY UPDATE SKIP LOCKED")}"""
    move = f"""
        UPDATE leasejobs_job SET state = {DUE_STATE}, run_at = {db.now}, due_at = {db.now}
        WHERE {db.among("id", free)} AND state || '' = 'waiting' RETURNING id, {KIND}, queue"""
    moved = db.write(move, planner=NO_FULL_SCAN, ids=ready)
    places = {job_id: (kind, queue) for job_id, kind, queue in moved}
    # The others stay due, since a row that they need is leased or locked.
    settled = [
        (wait, child if child in watched else None)
        for wait, state, child in found
        if state is None or child in watched or due[wait] in places
    ]
    if settled:
        rows = db.table(settled, wait_id="bigint", child_id="bigint")
        statement = f"""
            UPDATE leasejobs_wait SET due_at = NULL, watched_job_id = child_id
            FROM {rows.sql} WHERE id = wait_id AND {db.in_ids()}"""
        db.write(statement, ids=[wait for wait, _ in settled], **rows.params)
    notify.waiting(db, places.values())
    return len(settled), list(places.values())

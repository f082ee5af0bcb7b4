"""Discarding the dead children of a workflow that was given up, so that no one replays them."""

from django_leasejobs.db import Database, database
from django_leasejobs.db.planner import STOP_EARLY

from . import members, operate, undo


def discard(batch_id: int, limit: int) -> int:
    """Discard some of a gather's own children, if its workflow was given up. Return how many.

    A child that died while undoing keeps its letter, since a replay goes on undoing.
    """
    db = database()
    if not _is_given_up(db, batch_id):
        return 0
    is_open = f"{undo.NOT_UNDOING} AND {members.has_open_letter('member')}"
    dead = f"{members.in_state('%(batch)s', 'dead', is_open)} LIMIT %(limit)s"
    query = f"""
        SELECT (SELECT id FROM leasejobs_deadletter WHERE job_id = dead.id
                ORDER BY token DESC LIMIT 1)
        FROM ({dead}) AS dead"""
    rows = db.read(query, planner=STOP_EARLY, batch=batch_id, limit=limit)
    if rows:
        operate.discard([letter for (letter,) in rows])
    return len(rows)


def _is_given_up(db: Database, batch_id: int) -> bool:
    """Whether the gather's nearest ancestor that is not done is undoing, cancelled or discarded."""
    query = f"""
        SELECT parent.state, parent.workflow, parent.batch_id, {members.has_open_letter("parent")}
        FROM leasejobs_job AS parent WHERE parent.id = (
            SELECT parent_job_id FROM leasejobs_batch WHERE id = %(batch)s AND gathered)"""
    while rows := db.read(query, batch=batch_id):
        [(state, stage, batch_id, has_open_letter)] = rows
        if state != "done":
            is_discarded = state == "dead" and not has_open_letter
            return bool(stage == "undoing" or state == "cancelled" or is_discarded)
    return False

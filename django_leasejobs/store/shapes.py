"""The shapes of stored calls: a handler, its arguments' number and names, and its middleware."""

from collections import Counter
from contextlib import suppress

from django.db import transaction

from django_leasejobs.db import Database, database
from django_leasejobs.db.planner import STOP_EARLY
from django_leasejobs.values import payloads

from .fragments import IS_WAITING

# As the conditions of the partial indexes, so that finished jobs need not be read.
_UNFINISHED = f"({IS_WAITING}) OR state = 'leased' OR state = 'waiting'"
_DEAD = "id IN (SELECT job_id FROM leasejobs_deadletter WHERE closed_at IS NULL)"
_PAGE = 2000


def shapes(*, dead: bool = False) -> dict[int, int]:
    """Group unfinished jobs, or dead ones, by shape. Map each group's first id to its size."""
    db, chosen = database(), _DEAD if dead else _UNFINISHED
    captured = db.json_member("meta", "captured")
    statement = f"""
        SELECT min(id), count(*) FROM leasejobs_job WHERE {chosen}
        GROUP BY name, CASE WHEN args <> '[]' THEN {db.json_length("args")} END,
            CASE WHEN kwargs <> '{{}}' THEN {db.json_keys("kwargs")} END,
            CASE WHEN meta IS NOT NULL THEN {db.json_keys(captured)} END"""
    with suppress(db.bad_json), transaction.atomic(using=db.connection.alias):
        return dict(db.read(statement))
    return _one_by_one(db, chosen)


def _one_by_one(db: Database, chosen: str) -> dict[int, int]:
    """The slow way, for when a row was written by hand and is not JSON of the right kind."""
    jobs, last = Counter[object](), 0
    first_ids: dict[object, int] = {}
    statement = f"""
        SELECT id, name, args, kwargs, meta FROM leasejobs_job
        WHERE id > %(last)s AND ({chosen}) ORDER BY id LIMIT {_PAGE}"""
    while rows := db.read(statement, planner=STOP_EARLY, last=last):
        for last, name, args, kwargs, meta in rows:
            try:
                names = (
                    *payloads.decode(kwargs).keys(),
                    *payloads.decode(meta or "{}").get("captured", ()),
                )
                shape: object = (name, len(payloads.decode(args)), *names)
            except (ValueError, TypeError, AttributeError):
                shape = name
            jobs[shape] += 1
            first_ids.setdefault(shape, last)
    return {first_ids[shape]: count for shape, count in jobs.items()}

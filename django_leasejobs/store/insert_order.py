"""Splitting many new jobs into statements, in an order in which two callers cannot deadlock."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any

from django_leasejobs.db import Database

_CHUNK_ROWS = 5000
_CHUNK_BYTES = 4 * 1024 * 1024

# Named tuples that have `args`, `kwargs` and `key`.
Chunk = list[Any]


def in_locking_order(
    db: Database, jobs: Iterable[Any], numbered: Callable[[list[Any]], object]
) -> Iterator[Chunk]:
    """Chunks to insert. Jobs with keys come last and sorted by key.

    They wait in a temporary file, with ids reserved now, which keep the caller's order for running.
    `numbered` makes such a job from its values, followed by its id.
    """
    with closing(sqlite3.connect("")) as spool:
        spool.execute("CREATE TABLE waiting (key, id, row)")
        for chunk in _chunks(jobs):
            has_keys = any(job.key is not None for job in chunk)
            if has_keys and (ids := db.reserve_job_ids(len(chunk))):
                rows = ((j.key, n, json.dumps((*j, n))) for j, n in zip(chunk, ids, strict=True))
                spool.executemany("INSERT INTO waiting VALUES (?, ?, ?)", rows)
            else:
                yield chunk
        waiting = spool.execute("SELECT row FROM waiting ORDER BY key, id")
        yield from _chunks(numbered(json.loads(row)) for (row,) in waiting)


def _chunks(rows: Iterable[Any]) -> Iterator[Chunk]:
    chunk, size = [], 0
    for row in rows:
        chunk.append(row)
        size += len(row.args) + len(row.kwargs)
        if size > _CHUNK_BYTES or len(chunk) == _CHUNK_ROWS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk

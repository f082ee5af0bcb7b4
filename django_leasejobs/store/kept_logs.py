"""Storing the log lines of a successful attempt. A failed attempt's go with its failure."""

from collections.abc import Sequence

from django_leasejobs.db import database

from .fence import lease_table
from .tuning import write_joined


def save(logs: Sequence[tuple[int, int, str]]) -> None:
    """Store each (id, token, lines), unless the job is locked or has a later token.

    The lease may have ended, since an atomic handler marks its own job done.
    """
    db = database()
    rows = lease_table(db, logs, log_lines="text")
    statement = f"""
        WITH latest AS MATERIALIZED (
            SELECT incoming.* FROM {rows.sql} JOIN leasejobs_job ON {db.same_job}
            AND token = job_token {db.lock("FOR NO KEY UPDATE OF leasejobs_job SKIP LOCKED")})
        UPDATE leasejobs_job SET log = log_lines FROM latest WHERE {db.same_job}"""
    write_joined(db, rows, statement)

"""What replaying a dead workflow does to its records."""

from collections.abc import Mapping

from django_leasejobs.db import Database
from django_leasejobs.exceptions import EventTimeout

from . import members
from .tuning import write_joined


def rewind(db: Database, positions: Mapping[int, int]) -> None:
    """For each job, have the records from this position on run again.

    They are kept, so that a gather finds its children, and a step that ran can still be undone.
    """
    rows = db.table(list(positions.items()), rewound_id="bigint", earliest="bigint")
    statement = f"""
        UPDATE leasejobs_step SET
            state = 'rewound', failures = 0, handled = NULL, finished_at = NULL, until = NULL
        FROM {rows.sql} WHERE job_id = rewound_id AND {db.in_ids("job_id")}
          AND position >= earliest AND kind NOT IN ('start_over', 'undo')"""
    write_joined(db, rows, statement, ids=list(positions))


def retry_failed(db: Database, job_ids: list[int]) -> list[int]:
    """Give the steps that failed their attempts back. Return the letters of the dead children.

    A failure after which the handler ran other steps stays, since those may have made up for it.
    A wait begins again only if its timeout is what the job died of.
    """
    theirs = f"""{db.in_ids("job_id")} AND (kind = 'undo') = (
        SELECT workflow = 'undoing' FROM leasejobs_job AS job WHERE job.id = job_id)"""
    retry = f"""
        UPDATE leasejobs_step SET failures = 0, finished_at = NULL,
            state = CASE WHEN kind = 'gather' THEN 'waiting' ELSE 'retrying' END
        WHERE {theirs} AND state IN ('failed', 'retrying') AND handled IS NULL"""
    timeout = f"{EventTimeout.__module__}.{EventTimeout.__qualname__}"
    wait_again = f"""
        UPDATE leasejobs_step SET state = 'rewound', finished_at = NULL, until = NULL
        WHERE {theirs} AND state = 'timed_out' AND handled IS NULL AND '{timeout}' = (
            SELECT exception FROM leasejobs_deadletter AS letter
            WHERE letter.job_id = leasejobs_step.job_id ORDER BY token DESC LIMIT 1)"""
    watch = f"UPDATE leasejobs_job SET watched = true WHERE {db.in_ids()}"
    gathers = f"""
        SELECT job_id, batch_id FROM leasejobs_step
        WHERE {theirs} AND batch_id IS NOT NULL AND state IN ('waiting', 'rewound')"""
    children = f"""
        SELECT id FROM ({members.in_state("%(batch)s", "dead")}) AS own
        UNION ALL
        SELECT child_id FROM leasejobs_sharedchild
        WHERE job_id = %(job)s AND batch_id = %(batch)s"""
    letters = f"""
        SELECT id FROM leasejobs_deadletter
        WHERE {db.among("job_id", children)} AND resolution = '' ORDER BY id"""
    return [
        letter
        for job_id, batch_id in db.write(retry, wait_again, watch, gathers, ids=job_ids)
        for (letter,) in db.read(letters, job=job_id, batch=batch_id)
    ]

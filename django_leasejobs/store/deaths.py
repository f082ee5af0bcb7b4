"""Who else was lost when workers died. `execution.blame` weighs that before it charges a job."""

from typing import NamedTuple

from django_leasejobs.db import database

# The history has no index by time, so only its latest entries are read.
_RECENT = 5000


class Loss(NamedTuple):
    """Another job's lease that expired, or will since its worker is dead."""

    worker: str
    # How often that job had been lost before.
    earlier_losses: int


def other_losses(job_id: int, worker: str) -> list[Loss]:
    """The jobs that `worker` lost with this one, and those that others lost since its last loss.

    Other workers that have lost this job too are left out.
    """
    db = database()
    taken_over = "due_at > started_at"  # and not yet recorded: see `leases.take_over`
    own = "FROM leasejobs_failure WHERE job_id = %(id)s AND kind IN ('expired', 'lost')"
    statement = f"""
        SELECT DISTINCT worker, earlier FROM (
            SELECT worker, {db.greatest}(other.losses - 1, 0) AS earlier
            FROM (SELECT job_id, kind, worker, failed_at FROM leasejobs_failure
                  ORDER BY id DESC LIMIT {_RECENT}) AS recent
            JOIN leasejobs_job AS other ON other.id = recent.job_id
            JOIN leasejobs_job AS suspect ON suspect.id = %(id)s
            WHERE kind = 'expired' AND other.id <> suspect.id AND failed_at > CASE
                WHEN worker = %(worker)s THEN suspect.started_at
                ELSE coalesce((SELECT max(failed_at) {own}), suspect.enqueued_at) END
            UNION ALL
            SELECT leased_by, losses FROM leasejobs_job
            WHERE state = 'leased' AND id <> %(id)s AND coalesce(unstarted_token, 0) <> token
              AND (leased_by = %(worker)s OR leased_until < {db.now} OR {taken_over})
        ) AS losses
        WHERE worker = %(worker)s OR worker NOT IN (SELECT worker {own} AND kind = 'expired')"""
    return [Loss(*row) for row in db.read(statement, id=job_id, worker=worker)]

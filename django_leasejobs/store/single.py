"""Leasing one chosen job out of turn, which only tests do."""

from .claim import Claim, Claimant, claims, lease_picked
from .db import database


def claim_by_id(claimant: Claimant, job_id: int) -> list[Claim]:
    """Lease the job if it is waiting, whatever its time, its queue and its limits."""
    db = database()
    picked = f"""
        SELECT id FROM leasejobs_job
        WHERE id = %(id)s AND state IN ('scheduled', 'blocked', 'ready') {db.lock()}"""
    return claims(db.write(lease_picked(db, picked), id=job_id, **claimant.params()))

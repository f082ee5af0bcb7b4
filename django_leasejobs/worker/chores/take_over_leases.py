"""Take over expired leases, and record each as a loss, so that its job can run again."""

import time
from dataclasses import replace

from django_leasejobs.core.options import UNKNOWN_HANDLER
from django_leasejobs.db import session
from django_leasejobs.exceptions import JobLost
from django_leasejobs.execution import blame
from django_leasejobs.execution.error_details import details_of
from django_leasejobs.store import leases
from django_leasejobs.store.outcomes import Retrying

from .base import BATCH, ChoreContext, ChoreResult


def run(context: ChoreContext) -> ChoreResult:
    held, lease_seconds = context.leases, context.config.lease
    holders = {k: name for k, name in leases.expired(BATCH).items() if k not in held.claims}
    if not holders:
        return ChoreResult()
    # After an outage every lease looks expired. Let their holders come back and renew.
    wait = max(
        context.others_back_at - time.monotonic(), min(lease_seconds, 5) - session.server_uptime()
    )
    if wait > 0:
        return ChoreResult(again_in=wait)
    # A suspect's loss counts, so it waits until we know how many attempts its handler allows.
    unknown = {
        k: name for k, name in leases.expired_suspects().items() if name not in context.options
    }
    if not (holders := {k: worker for k, worker in holders.items() if k not in unknown}):
        return ChoreResult(again_in=0.2, describe=set(unknown.values()))
    claims = leases.take_over(holders, lease_seconds)
    held.add(claims)
    for claim in claims:
        holder = holders[claim.id, claim.token - 1]
        error = JobLost(f"Its lease expired: the worker {holder} died or froze.")
        details = details_of(error, "expired")._replace(worker=holder)
        options = context.options.get(claim.name, UNKNOWN_HANDLER)
        outcome = blame.lost(claim, options, details, seen_alone=False)
        if isinstance(outcome, Retrying):
            outcome = replace(outcome, keeps_age=True)
        held.interrupted(claim, options, outcome, error)  # This also ends its transactions.
        held.totals.add(claim, "expired")
    missed = holders.keys() - {(claim.id, claim.token - 1) for claim in claims}
    unlocked = bool(missed) and leases.unlock_expired(missed)
    return ChoreResult(again_in=0.0 if claims else 0.02 if unlocked else 0.5)

"""Take over expired leases, and record each as a loss, so that its job can run again."""

import time
from collections import Counter
from dataclasses import replace

from django_leasejobs.core.options import UNKNOWN_HANDLER
from django_leasejobs.db import session
from django_leasejobs.exceptions import JobLost
from django_leasejobs.execution import blame
from django_leasejobs.execution.error_details import details_of
from django_leasejobs.store import deaths, leases
from django_leasejobs.store.claim import Claim
from django_leasejobs.store.outcomes import Failed, Released, Retrying
from django_leasejobs.store.refusals import write_accepted

from .base import BATCH, ChoreContext, ChoreResult


def run(context: ChoreContext) -> ChoreResult:
    held, lease_seconds = context.leases, context.config.lease
    expired = leases.expired(BATCH, held.refusals.jobs.skipped())
    holders = {lease: name for lease, name in expired.items() if lease not in held.claims}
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
    claims: list[Claim] = []
    refused = write_accepted(
        list(holders), lambda some: claims.extend(leases.take_over(some, lease_seconds))
    )
    for (job_id, _), refusal in refused.items():
        held.refusals.jobs.add(job_id, "takeover", refusal)
    lost_by = {claim: holders[claim.id, claim.token - 1] for claim in claims}
    # Before the leases are held: one that is held with no outcome would be renewed for ever.
    cleared = {claim for claim, holder in lost_by.items() if _is_cleared(claim, holder)}
    held.add(claims)
    on_loop = {c for c in claims if context.options.get(c.name, UNKNOWN_HANDLER).needs_no_thread}
    crowds = Counter(lost_by[claim] for claim in on_loop)
    for claim, holder in lost_by.items():
        held.totals.add(claim, "expired")
        options = context.options.get(claim.name, UNKNOWN_HANDLER)
        if claim.start_pending:
            held.interrupted(claim, options, Released(started=False), None)
            continue
        error = JobLost(f"Its lease expired: the worker {holder} died or froze.")
        details = details_of(error, "expired")._replace(worker=holder)
        outcome: Failed
        if claim in cleared:
            outcome = blame.cleared(claim, details)
        elif claim in on_loop and crowds[holder] > blame.FEW and _may_be_grouped(claim):
            outcome = blame.lost_in_crowd(claim, details)
        else:
            outcome = blame.lost(claim, options, details, seen_alone=False)
        if isinstance(outcome, Retrying):
            outcome = replace(outcome, keeps_age=True)
        held.interrupted(claim, options, outcome, error)  # This also ends its transactions.
    missed = holders.keys() - refused.keys() - {(claim.id, claim.token - 1) for claim in claims}
    unlocked = bool(missed) and leases.unlock_expired(missed)
    return ChoreResult(again_in=0.0 if claims else 0.02 if unlocked else 0.5)


def _may_be_grouped(claim: Claim) -> bool:
    """Groups tell nothing if a job kills its whole worker, so in the end each is isolated."""
    return not claim.isolated and claim.losses < blame.MAX_LOSSES // 2


def _is_cleared(claim: Claim, holder: str) -> bool:
    if claim.start_pending or not blame.is_suspect(claim):
        return False
    return blame.is_cleared(claim, holder, deaths.other_losses(claim.id, holder))

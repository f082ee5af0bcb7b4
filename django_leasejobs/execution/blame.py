"""What each kind of failure costs a job. A failure counts only when it is the job's own.

A *loss* is an attempt whose process died. After two losses a job is a *suspect*: it runs
*isolated*, in a runner of its own, so a further death of that runner is its own fault, and counts.
So does the death of its whole worker, unless the evidence points elsewhere.
A loop's *crowd* of jobs first runs in ever smaller groups: see `worker.pool.halves`.
A snooze or a replay clears a job's losses.
"""

from collections.abc import Collection
from dataclasses import replace

from django_leasejobs.core.backoff import DEFAULT, retry_delay
from django_leasejobs.core.options import Options
from django_leasejobs.store.claim import SUSPECT_AFTER, Claim
from django_leasejobs.store.deaths import Loss
from django_leasejobs.store.outcomes import Dead, ErrorDetails, Failed, Released, Retrying

# From this many losses on, nothing clears a suspect, so a job cannot kill workers for ever.
MAX_LOSSES = 10
# More jobs than this on one loop are a crowd, which is too many to isolate one by one.
FEW = 4


def snoozed(seconds: float) -> Released:
    # Never quite 0, which would put the job back at the head of its queue.
    return Released(started=True, delay=max(seconds, 0.001), clears_losses=True)


def failed(claim: Claim, options: Options, error: ErrorDetails, *, final: bool = False) -> Failed:
    """The failure is the job's own, so it counts."""
    failures = claim.failures + 1
    if final or failures >= options.max_attempts:
        return Dead(error=error)
    # A backoff function is the project's code, and is called later: see `with_own_backoff`.
    first = DEFAULT if callable(options.backoff) else options.backoff
    return Retrying(error=error, counted=True, delay=retry_delay(first, failures))


def failed_with_delay(claim: Claim, options: Options, error: ErrorDetails, delay: float) -> Failed:
    """A failure that counts, after which the handler has asked to wait `delay` seconds."""
    outcome = failed(claim, options, error)
    if isinstance(outcome, Dead):
        return outcome
    return replace(outcome, delay=delay, delay_requested=True)


def timed_out(claim: Claim, options: Options, error: ErrorDetails) -> Failed:
    return failed(claim, options, error, final=options.timeout_is_final)


def with_own_backoff(claim: Claim, options: Options, outcome: Retrying) -> Retrying:
    """Replace the default delay with that of the handler's backoff function, if it has one."""
    if callable(options.backoff) and outcome.backs_off:
        return replace(outcome, delay=retry_delay(options.backoff, claim.failures + 1))
    return outcome


def killed_for_timeout(claim: Claim, options: Options, error: ErrorDetails, *, own: bool) -> Failed:
    """The job timed out and its runner had to be killed, so it runs isolated next time.

    `own` is false if another job may have caused the delay, by holding the GIL.
    """
    if not own:
        return killed_for_neighbour(error)
    return replace(timed_out(claim, options, error), isolated=True)


def killed_for_neighbour(error: ErrorDetails) -> Retrying:
    """The runner was killed because of another job. Isolation keeps that from happening again."""
    return Retrying(error=error, counted=False, isolated=True)


def lost(claim: Claim, options: Options, error: ErrorDetails, *, seen_alone: bool) -> Failed:
    """The job's process died. `seen_alone`: a coordinator saw that no other job ran there."""
    losses = claim.losses + 1
    outcome: Failed = Retrying(error=error, counted=False)
    if is_suspect(claim) or (seen_alone and options.crash_counts_at_once):
        outcome = failed(claim, options, error, final=options.crash_is_final)
    if isinstance(outcome, Retrying) and not is_suspect(claim):
        outcome = replace(outcome, delay=0.0)  # The machine is the likelier cause, so no backoff.
    return replace(outcome, losses=losses, isolated=claim.isolated or losses >= SUSPECT_AFTER)


def lost_in_crowd(claim: Claim, error: ErrorDetails) -> Retrying:
    """Any job of the crowd may be the cause. Each loss halves the group that this one runs in."""
    return Retrying(error=error, counted=False, losses=claim.losses + 1)


def killed_in_crowd(error: ErrorDetails) -> Retrying:
    """The runner was killed because of a job that is known, and that one is isolated."""
    return Retrying(error=error, counted=False)


def is_cleared(claim: Claim, worker: str, others: Collection[Loss]) -> bool:
    """Whether something other than this suspect may well have killed its `worker`."""
    if claim.losses >= MAX_LOSSES:
        return False
    # A job that died beside it may be the culprit. If it dies there again, that job was lost twice.
    strikes = claim.losses - SUSPECT_AFTER
    if any(loss.worker == worker and loss.earlier_losses >= strikes for loss in others):
        return True
    # Workers die without it. A death beside another suspect shows nothing: both may be guilty.
    explained = {loss.worker for loss in others if loss.earlier_losses >= SUSPECT_AFTER}
    return any(loss.worker != worker and loss.worker not in explained for loss in others)


def cleared(claim: Claim, error: ErrorDetails) -> Retrying:
    """The suspect's loss is free. It still runs isolated."""
    return Retrying(error=error, counted=False, losses=claim.losses + 1)


def disconnected(claim: Claim, options: Options, error: ErrorDetails) -> Failed:
    """The job's database connection broke. Like a crash, that is free the first two times."""
    if claim.losses >= SUSPECT_AFTER:
        return failed(claim, options, error)
    return Retrying(error=error, counted=False, delay=1.0, losses=claim.losses + 1)


def is_suspect(claim: Claim) -> bool:
    return bool(claim.isolated) and claim.losses >= SUSPECT_AFTER

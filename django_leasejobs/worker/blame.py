"""What each kind of ending costs a job. A failure counts only when it is the job's own."""

from django_leasejobs.core import registry
from django_leasejobs.core.backoff import retry_delay
from django_leasejobs.core.options import MOST, Options
from django_leasejobs.store.claim import SUSPECT_AFTER, Claim
from django_leasejobs.store.finish import Error, Setback

_UNKNOWN = Options(max_attempts=MOST)


def options_of(claim: Claim) -> Options:
    """A worker that does not know a job's handler may not give up on the job."""
    handler = registry.find(claim.name)
    return handler.options if handler else _UNKNOWN


def unstarted(claim: Claim) -> Setback:
    return Setback(claim.id, claim.token, started=False, keeps_age=True)


def interrupted(claim: Claim) -> Setback:
    """It was stopped by a shutdown, or because it was cancelled."""
    return Setback(claim.id, claim.token)


def snoozed(claim: Claim, seconds: float) -> Setback:
    # Never quite 0, which would put it back at the head of its queue.
    return Setback(claim.id, claim.token, delay=max(seconds, 0.001), losses=0, apart=False)


def failed(claim: Claim, options: Options, error: Error, *, final: bool = False) -> Setback:
    failures = claim.failures + 1
    dead = final or failures >= options.max_attempts
    delay = 0.0 if dead else retry_delay(options.backoff, failures)
    return Setback(claim.id, claim.token, dead=dead, delay=delay, counted=True, error=error)


def killed_for_timeout(claim: Claim, options: Options, error: Error, *, own: bool) -> Setback:
    """Its runner had to be ended, so next time it has one to itself.

    The delay is not known to be its `own` if a neighbour may have been holding the GIL.
    """
    if not own:
        return killed_for_neighbour(claim, error)
    return failed(claim, options, error)._replace(apart=True)


def killed_for_neighbour(claim: Claim, error: Error) -> Setback:
    """Its runner was ended for another job's sake. Running apart, that cannot happen again."""
    return Setback(claim.id, claim.token, apart=True, error=error)


def lost(claim: Claim, options: Options, error: Error, *, seen_alone: bool) -> Setback:
    """Its process died. `seen_alone`: a coordinator saw that nothing else was running there."""
    losses = claim.losses + 1
    if (seen_alone and options.crash_counts_at_once) or is_suspect(claim):
        setback = failed(claim, options, error)
    else:
        setback = Setback(claim.id, claim.token, error=error)
    return setback._replace(
        # Until it is a suspect, the loss is likelier the machine's doing, so it need not wait.
        delay=setback.delay if is_suspect(claim) else 0.0,
        losses=losses,
        apart=claim.isolated or losses >= SUSPECT_AFTER,
    )


def disconnected(claim: Claim, options: Options, error: Error) -> Setback:
    """Its database went away under it. That is free as often as a crash is."""
    if claim.losses >= SUSPECT_AFTER:
        return failed(claim, options, error)
    return Setback(claim.id, claim.token, delay=1.0, losses=claim.losses + 1, error=error)


def is_suspect(claim: Claim) -> bool:
    return bool(claim.isolated) and claim.losses >= SUSPECT_AFTER

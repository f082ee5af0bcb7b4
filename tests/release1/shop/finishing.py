"""What the shop and its operator do with a dump once it is migrated."""

from waiting import wait_for

from django_leasejobs import actions, batch
from django_leasejobs.models import Batch, DeadLetter, Job, Schedule, Trial

from . import jobs
from .reading import read
from .writing import BACKFILLED

WAITING = ["scheduled", "blocked", "ready", "leased"]


def holders(ids):
    """Enqueue each stored key again. Return the labels of the jobs that still hold theirs."""
    calls = {
        "key held": jobs.welcome.bind(1),
        "key expired": jobs.nudge.bind(1),
        "key until started": jobs.reindex.bind(1),
        "key until finished": jobs.sync.bind(1),
        "cancelled": jobs.welcome.bind(2),
        "ready": jobs.echo.using(key="given").bind(),
        "dead": jobs.ship.bind(0),
        "edited": jobs.ship.bind(1),
        "discarded": jobs.ship.bind(2),
    }
    with batch(key="succeeded") as again:
        held = ["batch succeeded"] if again.id == ids["batch succeeded"] else []
    return sorted(
        held + [label for label, call in calls.items() if call.enqueue().pk == ids[label]]
    )


def finish(ids, stored):
    """Beside a worker: see what it does by itself, then release the rest and wait for that."""
    held_back = [ids[label] for label in ("rate used up", "paused", "future")]
    retries = ["retried", "snoozed", "task retried", "opened a batch"]
    actions.run_now(Job.objects.filter(pk__in=[ids[label] for label in retries]))
    # Under the same rate as the job that must stay blocked, but for another account.
    probe = jobs.gift.enqueue(2)
    settle(Job.objects.filter(pk__in=[*stored, probe.pk]).exclude(pk__in=held_back))
    wait_for(lambda: not Trial.objects.filter(state__in=["trying", "releasing"]).exists())
    fired = Schedule.objects.filter(name__in=["pulse", "poll"], last_job__gt=max(stored))
    wait_for(lambda: fired.count() == 2)
    by_itself = read(ids)

    actions.resume("mail")
    actions.run_now(Job.objects.filter(pk=ids["future"]))
    actions.replay(DeadLetter.objects.open())
    actions.resume_schedule(Schedule.objects.get(name="resting"))
    wait_for(Schedule.objects.filter(name="resting", last_job__gt=max(stored)).exists)
    wait_for(lambda: {each.state for each in Batch.objects.all()} == {"succeeded", "cancelled"})
    settle(Job.objects.exclude(pk=ids["rate used up"]).exclude(name=jobs.tick.name))
    return {
        "by itself": by_itself,
        "in the end": read(ids),
        "backfilled again": actions.backfill(Schedule.objects.get(name="nightly"), *BACKFILLED),
        "holders": holders(ids),
    }


def settle(some_jobs):
    left = some_jobs.filter(state__in=WAITING).values_list("pk", "name", "state")
    wait_for(lambda: not left.exists(), what=lambda: f"these to end: {list(left.all())}")

"""Fills a database with all that release 1 can store. It runs on release 1, with BROKEN set."""

import subprocess
import sys
from datetime import UTC, datetime

from waiting import wait_for

from django_leasejobs import actions, batch
from django_leasejobs.models import Batch, DeadLetter, Job, Schedule

from . import jobs, tasks
from .reading import totals

BACKFILLED = datetime(2026, 3, 28, tzinfo=UTC), datetime(2026, 3, 30, 12, tzinfo=UTC)
ids = {}


def write():
    """Return the ids of the jobs and batches, by the labels that the tests know them by."""
    flags = ["--queues=default", "--lease=10"]
    worker = subprocess.Popen([sys.executable, "-m", "django", "runjobs", *flags])
    try:
        ended_jobs()
        dead_letters()
        ended_batches()
        fired_schedules()
        running_jobs()
    finally:
        worker.kill()
        worker.wait()
    waiting_jobs()
    return ids


def store(label, job, **awaited):
    """Remember a job or a task's result, and wait until its row has these values."""
    ids[label] = int(job.id)
    wait_for(Job.objects.filter(pk=job.id, **awaited).exists, what=f"{label}: {awaited}")
    return job


def letters(*labels):
    return DeadLetter.objects.open().filter(job__in=[ids[label] for label in labels])


def ended_jobs():
    # First and alone, so that its crashes are blamed on no other job.
    store("suspect", jobs.crash.enqueue(), state="scheduled", attempts=3)
    store("done", jobs.echo.enqueue(jobs.EVERY_TYPE, named=(1, 2)), state="done")
    retried = jobs.charge.enqueue(jobs.EVERY_TYPE, z=1, a=jobs.EVERY_TYPE["decimal"])
    store("retried", retried, state="scheduled", failures=1)
    store("snoozed", jobs.wait_for_stock.enqueue(), state="scheduled", attempts=1)
    store("key held", jobs.welcome.enqueue(1), state="done")
    store("key expired", jobs.nudge.enqueue(1), state="done")
    store("once taken", jobs.bill.enqueue("invoice:1"), state="done")
    store("once kept briefly", jobs.bill.enqueue("invoice:2", keep=1), state="done")
    for number in (1, 2):
        store(f"rate start {number}", jobs.gift.enqueue(1), state="done")
    store("rate used up", jobs.gift.enqueue(1), state="blocked")
    store("brief rate start", jobs.ping.enqueue(), state="done")
    store("task done", tasks.add.enqueue(1, b=2), state="done")
    store("task dead", tasks.add.enqueue(-1, 2), state="dead")
    patient = tasks.add.using(backend="patient").enqueue(-2, 5)
    store("task retried", patient, state="scheduled", failures=1)


def dead_letters():
    labels = ["dead", "edited", "discarded", "died twice", "trial 1", "trial 2", "trial 3"]
    for number, label in enumerate(labels):
        store(label, jobs.ship.enqueue(number), state="dead")
    actions.discard(letters("discarded"))
    trial = actions.trial_replay(letters("died twice"), sample=1)
    wait_for(lambda: trial.refresh_from_db() or trial.state == "failed")


def ended_batches():
    for label, member in {"succeeded": jobs.echo.bind(), "incomplete": jobs.ship.bind(20)}.items():
        on_finish = jobs.report.using(queue="reports").bind(f"{label} finish")
        on_success = jobs.report.bind(f"{label} success")
        with batch(key=label, on_finish=on_finish, on_success=on_success) as opened:
            opened.add(jobs.echo.bind(label))
            store(f"member of {label}", opened.add(member))
        ids[f"batch {label}"] = opened.id
        wait_for(lambda label=label: Batch.objects.get(key=label).state == label)
    with batch(on_finish=jobs.report.bind("cancelled finish")) as opened:
        opened.add(jobs.echo.using(delay=3600).bind())
    ids["batch cancelled"] = opened.id
    actions.cancel_batch(Batch.objects.get(pk=opened.id))
    wait_for(lambda: Job.objects.filter(name=jobs.report.name, state="done").count() == 2)
    store("opened a batch", jobs.fan_out.enqueue(), state="scheduled", failures=1)


def fired_schedules():
    Schedule.objects.create(
        name="statement",
        handler=jobs.tick,
        args=[jobs.EVERY_TYPE],
        cron="0 9 * * mon",
        timezone="Asia/Tokyo",
        queue="reports",
        priority=7,
        catch_up="none",
    )
    for name in ("poll", "resting"):
        Schedule.objects.create(name=name, handler=jobs.tick, every=2)
    often = Schedule.objects.filter(name__in=["pulse", "poll", "resting"])
    wait_for(lambda: often.filter(last_job__state="done").count() == 3)
    actions.pause_schedule(Schedule.objects.get(name="resting"))
    wait_for(lambda: any("jobs_done" in name and "tick" in name for name in totals()))


def running_jobs():
    for label in ("lease expired", "asked to stop"):
        store(label, jobs.copy_rows.enqueue(label), state="leased", progress_done=3)


def waiting_jobs():
    """The worker is dead by now, so these stay as they are."""
    actions.cancel(Job.objects.filter(pk=ids["asked to stop"]))
    actions.run_now(Job.objects.filter(pk=ids["suspect"]))
    actions.replay(letters("edited"), args=[], kwargs={"number": jobs.EVERY_TYPE["decimal"]})
    actions.trial_replay(letters("trial 1", "trial 2", "trial 3"), sample=1)
    actions.cancel(store("cancelled", jobs.welcome.enqueue(2)))
    actions.pause("mail")
    store("paused", jobs.echo.using(queue="mail").enqueue())
    store("ready", jobs.echo.using(priority=-3, key="given").enqueue(jobs.EVERY_TYPE, named=(1, 2)))
    store("due", jobs.echo.using(delay=1).enqueue())
    store("future", jobs.echo.using(run_at=datetime(2999, 1, 1, tzinfo=UTC)).enqueue())
    store("behind a lease", jobs.copy_rows.enqueue("lease expired"))
    store("behind a brief rate", jobs.ping.enqueue())
    store("key until started", jobs.reindex.enqueue(1))
    store("key until finished", jobs.sync.enqueue(1))
    store("once again", jobs.bill.enqueue("invoice:1"))
    store("once after its keep", jobs.bill.enqueue("invoice:2"))
    store("task ready", tasks.add.enqueue(3, 4))
    on_success = jobs.report.using(queue="reports", priority=9, key="last").bind("running success")
    with batch(on_finish=jobs.report.bind("running finish"), on_success=on_success) as opened:
        opened.add_many(jobs.welcome, ({"account": account} for account in (1, 3, 4)))
    ids["batch running"] = opened.id
    nightly = Schedule.objects.get(name="nightly")
    actions.backfill(nightly, *BACKFILLED)
    store("backfilled", Job.objects.latest("pk"))
    actions.run_schedule(Schedule.objects.get(name="statement"))

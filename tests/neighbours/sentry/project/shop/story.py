import sentry_sdk

from django_leasejobs.models import Job, Schedule
from django_leasejobs.schedules import actions

from . import jobs
from .context import customer

# Put together here, since Sentry sends the lines of source around each frame.
CARD, PASSWORD = "4111" * 4, "correct-" + "horse"


def failures():
    Job.objects.all().delete()
    token = customer.set("acme")
    jobs.charge.enqueue("ann", CARD, PASSWORD)
    customer.reset(token)
    jobs.charge.enqueue(None, CARD, PASSWORD)
    jobs.log_and_raise.enqueue(CARD)
    jobs.receipt.enqueue(CARD * 1000)  # The runner fetches large arguments itself.
    for handler in (jobs.huge, jobs.snooze, jobs.lose_the_connection, jobs.overrun, jobs.a_task):
        handler.enqueue()
    actions.run_now(Schedule.objects.exclude(name="shop.stuck"))
    return sentry_sdk.VERSION


def deaths():
    jobs.crash.enqueue(), jobs.crash_once.enqueue()
    actions.run_now(Schedule.objects.get(name="shop.stuck"))


def history():
    """The handler of each failure that counted, and of each that was free."""
    rows = Job.objects.values_list("name", "history__counted")
    return [[name for name, counted in rows if counted is which] for which in (True, False)]

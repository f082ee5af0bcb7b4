"""Looking at jobs that other processes are changing."""

from django.db.models import Sum

from django_leasejobs.models import Job, Total

from .waiting import wait_for

# A lease or a grace that no test outlasts, so that its running out explains nothing.
LONG_LEASE = "--lease=3600"
LONG_GRACE = "--grace=3600"


def fresh(job):
    return Job.objects.get(pk=job.id)


def reaches(job, state):
    """Wait until the job is in this state, and return it as it is then."""
    __tracebackhide__ = True
    return wait_for(
        lambda: Job.objects.filter(pk=job.pk, state=state).first(),
        what=lambda: f"job {job.pk} to be {state}. It is {fresh(job).state}: {history(job)}",
    )


def history(job):
    """The kind of each failed attempt, and whether it counted."""
    return list(job.history.order_by("id").values_list("kind", "counted"))


def total(measure):
    return Total.objects.filter(span="ever", measure=measure).aggregate(n=Sum("value"))["n"] or 0

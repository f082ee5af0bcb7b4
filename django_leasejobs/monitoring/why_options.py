"""What `expires`, `debounce` and `on_dead` add to the answer of `why`."""

from collections.abc import Iterator
from datetime import datetime

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from django_leasejobs.core import registry
from django_leasejobs.models import Job
from django_leasejobs.store import debounce
from django_leasejobs.values.durations import describe, format_instant

from .health_report import Reason


def expired(job: Job) -> Reason | None:
    """Whoever cancels a job sets `cancel_requested`, so without that it has expired."""
    if job.state != "cancelled" or job.cancel_requested or job.expires_at is None:
        return None
    if job.workflow:
        text = _("It was cancelled because it expired at %(when)s, part of the way through.")
    elif job.attempts:
        text = _("It was cancelled because it expired at %(when)s, before it could start again.")
    else:
        text = _("It was cancelled because it expired at %(when)s, before it could start.")
    return Reason("cancelled", text % {"when": format_instant(job.expires_at)})


def with_on_dead(job: Job, reason: Reason) -> Reason:
    """Add the job that a dead job's latest death enqueued."""
    enqueued = job.dead_letters.order_by("token").values_list("on_dead_job_id", flat=True)
    if job.state != "dead" or (job_id := enqueued.last()) is None:
        return reason
    text = _("Its on_dead handler was enqueued as #%(id)s.") % {"id": job_id}
    return Reason(reason.code, f"{reason.text} {text}", (job_id,))


def expiry(job: Job, now: datetime) -> Iterator[Reason]:
    if job.expires_at is None:
        return
    if job.expires_at <= now and job.workflow:
        text = _("It expired at %(when)s and will not go on. The next free worker cancels it.")
    elif job.expires_at <= now:
        text = _("It expired at %(when)s and will not start. The next free worker cancels it.")
    elif job.expires_at <= job.run_at:
        text = _("It expires at %(when)s, before it is due, and will be cancelled then.")
    else:
        return
    yield Reason("expires", text % {"when": format_instant(job.expires_at)})


def debounce_waits(job: Job, now: datetime) -> list[Reason]:
    if job.debounce_count is None:
        return []
    if earlier := debounce.earlier_runs(job.pk, registry.names_of(job.name)):
        text = _("It is debounced, and waits for the end of an earlier run with its key: %(jobs)s.")
        jobs = ", ".join(f"#{other}" for other in earlier)
        return [Reason("earlier_run", text % {"jobs": jobs}, tuple(earlier))]
    if not job.key_held or job.attempts or job.run_at <= now:
        return []
    text = ngettext(
        "It is debounced: after %(n)s enqueue it is due at %(when)s, in %(wait)s.",
        "It is debounced: after %(n)s enqueues it is due at %(when)s, in %(wait)s.",
        job.debounce_count,
    )
    wait = describe((job.run_at - now).total_seconds())
    text %= {"n": f"{job.debounce_count:,}", "when": format_instant(job.run_at), "wait": wait}
    return [Reason("debounce", text + " " + _("Another enqueue may move that."))]

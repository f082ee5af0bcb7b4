"""What a workflow's steps add to the answer of `why`."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone
from django.utils.dateformat import format as format_date
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from django_leasejobs.models import Event, Job, Step, Wait
from django_leasejobs.values.durations import describe_between, format_instant
from django_leasejobs.values.scopes import scoped, unscoped

from .children import count_children, some_children
from .health_report import Reason

_MAX_WAITS = 20
_MAX_CHILDREN = 5


def with_weekday(instant: datetime) -> str:
    day = format_date(instant.astimezone(timezone.get_current_timezone()), "l")
    return f"{day}, {format_instant(instant)}"


class Awaited(NamedTuple):
    event: str
    scope: str | None


def scope_of_event(event: object) -> str | None:
    """The scope of a `Wait.event`. If the event has a scope, its `stored` form begins with that."""
    scope, _name = unscoped(getattr(event, "stored", str(event)))
    return scope


def awaited_events(job: Job) -> dict[int, Awaited]:
    """The events that the job waits for, by the id of each wait's step."""
    waits = Wait.objects.filter(job=job, event__isnull=False, arrived=False).order_by("pk")
    return {
        step_id: Awaited(str(event), scope_of_event(event))
        for step_id, event in waits.values_list("step_id", "event")[:_MAX_WAITS]
    }


def _sent_at(event: str, scope: str | None, now: datetime) -> datetime | None:
    events = Event.objects.filter(name__stored=scoped(scope, event)).exclude(expires_at__lte=now)
    return events.values_list("sent_at", flat=True).first()


def waits(job: Job, now: datetime) -> list[Reason]:
    """Why a waiting or scheduled workflow does not go on. Empty for any other job."""
    suspended = job.state == "waiting" or (job.state == "scheduled" and job.run_at > now)
    if job.workflow is None or not suspended:
        return []
    steps = job.steps.filter(state__in=("waiting", "retrying")).defer("args", "kwargs", "result")
    found = [r for step in steps.order_by("position")[:_MAX_WAITS] for r in _of(job, step, now)]
    if job.state == "waiting" and not found:
        return [Reason("children", _("It waits for its children to end."))]
    return found


def undoing(job: Job) -> list[Reason]:
    if job.workflow != "undoing" or job.state == "cancelled":
        return []
    text = (
        _("It died while undoing its steps. A replay goes on undoing them.")
        if job.state == "dead"
        else _("It is undoing its steps, and then ends cancelled.")
    )
    return [Reason("undoing", f"{text} {_rollback_reason(job)}".strip())]


def rolled_back(job: Job) -> Reason | None:
    if job.state != "cancelled" or job.cancel_reason is None or job.finished_at is None:
        return None
    text = _("It was rolled back at %(when)s.") % {"when": format_instant(job.finished_at)}
    return Reason("cancelled", f"{text} {_rollback_reason(job)}".strip())


def _rollback_reason(job: Job) -> str:
    return _("Reason: %(reason)s") % {"reason": job.cancel_reason} if job.cancel_reason else ""


def _of(job: Job, step: Step, now: datetime) -> Iterator[Reason]:
    if step.state == "retrying":
        if job.state == "scheduled":
            text = _("Its step %(step)s has failed, and its retry is due on %(when)s, in %(wait)s.")
            yield Reason("not_due", text % {"step": step.label, **_until(job.run_at, now)})
    elif job.workflow == "undoing" or (job.state == "scheduled" and step.kind != "sleep"):
        return  # The handler has left this wait, as when it cancelled the task that made it.
    elif step.kind == "event":
        yield _of_event(job, step, now)
    elif step.kind == "gather":
        yield _of_gather(step)
    elif step.until is not None and step.until > now:
        text = _("It sleeps until %(when)s, in %(wait)s.")
        yield Reason("sleep", text % _until(step.until, now))
    elif job.state == "waiting":
        yield Reason("wake_up", _("Its sleep is over, and it has yet to be woken."))


def _of_event(job: Job, step: Step, now: datetime) -> Reason:
    facts = {"event": step.name}
    scope = awaited_events(job).get(step.pk, Awaited(step.name, job.scope)).scope
    if sent := _sent_at(step.name, scope, now):
        text = _("The event %(event)s was sent %(since)s ago, and it has yet to be woken.")
        return Reason("wake_up", text % (facts | {"since": describe_between(sent, now)}))
    if step.until is None:
        text = _("It waits for %(event)s with no timeout, and has waited %(since)s.")
        return Reason("event", text % (facts | {"since": describe_between(step.started_at, now)}))
    if step.until <= now:
        text = _("Its wait for %(event)s timed out %(since)s ago, and it has yet to be woken.")
        return Reason("wake_up", text % (facts | {"since": describe_between(step.until, now)}))
    text = _("It waits for %(event)s until %(when)s, in %(wait)s.")
    return Reason("event", text % (facts | _until(step.until, now)))


def _of_gather(step: Step) -> Reason:
    counts = count_children(step)
    if counts is None or not counts.pending:
        return Reason("wake_up", _("Its children have ended, and it has yet to be woken."))
    ids = some_children(step, counts, _MAX_CHILDREN, pending=True)
    jobs = ", ".join(f"#{pk}" for pk in ids) + ", …" * (counts.pending > len(ids))
    text = ngettext(
        "It waits for its child %(jobs)s.",
        "It waits for %(n)s of its %(total)s children: %(jobs)s.",
        counts.total,
    )
    text %= {"n": f"{counts.pending:,}", "total": f"{counts.total:,}", "jobs": jobs}
    if counts.dead:
        dead = ngettext("%(n)s child is dead.", "%(n)s children are dead.", counts.dead)
        text += " " + dead % {"n": f"{counts.dead:,}"}
    return Reason("children", text, tuple(ids))


def _until(instant: datetime, now: datetime) -> dict[str, str]:
    return {"when": with_weekday(instant), "wait": describe_between(now, instant)}

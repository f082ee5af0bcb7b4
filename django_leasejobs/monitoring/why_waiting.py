"""Explain why a job is not running."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import Count, Min
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from django_leasejobs.core import registry
from django_leasejobs.core.options import Rate
from django_leasejobs.db import clock
from django_leasejobs.models import DeadLetter, Job, Queue, Start
from django_leasejobs.store import reports
from django_leasejobs.store.claim import SUSPECT_AFTER
from django_leasejobs.values import states
from django_leasejobs.values.durations import describe_between, exactly, format_instant
from django_leasejobs.values.scopes import limit_as_written
from django_leasejobs.values.waits import TURN

from . import lines, why_options, why_workflow
from .health_report import Reason
from .worker_coverage import WorkerCoverage, why_no_worker

MAX_AHEAD = 10_000
_MAX_HOLDERS = 20


def why(job: Job | int) -> list[Reason]:
    """List every reason why a job is not running, the most important first. It is never empty.

    The job is read again, and Job.DoesNotExist is raised if it is gone. A job that is not waiting
    gets one reason, with the code "running", "done", "dead" or "cancelled".
    """
    unread = ("args", "kwargs", "meta", "checkpoint", "result")
    job = Job.objects.defer(*unread).get(pk=job.pk if isinstance(job, Job) else job)
    now = clock()
    refusal = _refusal(job)
    if job.state in states.FINISHED:
        only = why_options.expired(job) or why_workflow.rolled_back(job)
        only = only or _ended(job, format_instant(job.finished_at or now))
        only = why_options.with_on_dead(job, only)
    elif job.leased_until is not None and job.leased_until >= now:
        only = _running(job, now)
    else:
        reasons = [Reason("refused", refusal)] if refusal else []
        reasons = [*reasons, *_reasons_to_wait(job, now)] or [
            Reason("next", _("It is next in line, and starts when a worker has a free thread."))
        ]
        return reasons + why_workflow.undoing(job)
    notes = [refusal, *(reason.text for reason in why_workflow.undoing(job))]
    return [Reason(only.code, " ".join(filter(None, [only.text, *notes])), only.job_ids)]


def _refusal(job: Job) -> str | None:
    """What the database has refused since the job was last claimed: see `store.set_aside`."""
    refusals = job.history.filter(kind="refused", token__in=(job.token, -1 - job.token))
    return refusals.order_by("id").values_list("error", flat=True).last()


def _ended(job: Job, at: str) -> Reason:
    if job.state == "done":
        text = _("It was done at %(when)s.")
    elif job.state == "cancelled":
        text = _("It was cancelled at %(when)s.")
    elif DeadLetter.objects.open().filter(job=job).exists():
        text = _("It was dead-lettered at %(when)s, and runs again only if it is replayed.")
        return Reason("dead", f"{text % {'when': at}} {lines.holds_up(job)}".rstrip())
    else:
        text = _("It was dead-lettered at %(when)s, and its letter was discarded.")
    return Reason(job.state, text % {"when": at})


def _running(job: Job, now: datetime) -> Reason:
    text = _("It is running: the worker %(worker)s took it %(since)s ago.")
    text %= {"worker": job.leased_by, "since": describe_between(job.started_at or now, now)}
    if job.cancel_requested:
        text += " " + _("It has been asked to stop.")
    return Reason("running", text)


def _reasons_to_wait(job: Job, now: datetime) -> Iterator[Reason]:
    yield from why_options.expiry(job, now)
    yield from (debounced := why_options.debounce_waits(job, now))
    yield from (suspended := why_workflow.waits(job, now))
    if job.leased_until is not None:
        text = _("Its lease expired %(since)s ago: the worker %(worker)s died or froze.")
        since = describe_between(job.leased_until, now)
        yield Reason("lease_expired", text % {"since": since, "worker": job.leased_by})
    elif job.state == "scheduled" and job.run_at > now and not (debounced or suspended):
        text = (
            _("It has failed, and its retry is not due until %(when)s, in %(wait)s.")
            if job.failures
            else _("It is not due until %(when)s, in %(wait)s.")
        )
        text %= {"when": format_instant(job.run_at), "wait": describe_between(now, job.run_at)}
        yield Reason("not_due", text)
    pauses = Queue.objects.filter(name=job.queue).values_list("paused_at", flat=True)
    if paused_at := pauses.first():
        text = _("The queue “%(queue)s” has been paused since %(when)s.")
        yield Reason("paused", text % {"queue": job.queue, "when": format_instant(paused_at)})
    tried_at = job.started_at.timestamp() if job.started_at else None
    if reason := why_no_worker(WorkerCoverage(), job.queue, job.name, job.declined, tried_at):
        yield reason
    if job.behind:
        yield from lines.why_behind(job)
    elif job.state in states.DUE or (job.state == "scheduled" and job.run_at <= now):
        if job.limit_key not in (None, TURN):
            yield from _limits(job, now)
        yield from _position_in_queue(job)


def _limits(job: Job, now: datetime) -> Iterator[Reason]:
    handler = registry.find_quietly(job.name)
    most, rate = (handler.options.max_running, handler.options.rate) if handler else (None, None)
    leased = Job.objects.filter(state="leased", limit_key=job.limit_key)
    holders = sorted(leased.values_list("id", flat=True))
    # If the handler is unknown here, so is its limit. The jobs that hold it can still be named.
    if holders and (handler is None or (most is not None and len(holders) >= most)):
        text = (
            _("The limit “%(key)s” is held by %(jobs)s.")
            if most is None
            else _("The limit “%(key)s” lets %(most)s run at once, and is held by %(jobs)s.")
        )
        shown = tuple(holders[:_MAX_HOLDERS])
        jobs = ", ".join(f"#{holder}" for holder in shown) + ", …" * (len(holders) > len(shown))
        yield Reason("limit", text % {"key": _limit_name(job), "most": most, "jobs": jobs}, shown)
    if rate is not None:
        yield from _rate(job, rate, now)


def _limit_name(job: Job) -> str:
    name = limit_as_written(job.limit_key or "")
    if job.scope is None or name == job.limit_key:
        return name
    return _("%(limit)s (in the scope %(scope)s)") % {"limit": name, "scope": job.scope}


def _rate(job: Job, rate: Rate, now: datetime) -> Iterator[Reason]:
    since = now - timedelta(seconds=rate.seconds)
    recent = Start.objects.filter(limit_key=job.limit_key, started_at__gt=since)
    found = recent.aggregate(starts=Count("*"), first=Min("started_at"))
    if found["starts"] >= rate.starts:
        text = _("The limit “%(key)s” lets %(n)s start in %(period)s, and has room in %(wait)s.")
        period, wait = exactly(rate.seconds), describe_between(since, min(found["first"], now))
        text %= {"key": _limit_name(job), "n": rate.starts, "period": period, "wait": wait}
        yield Reason("rate", text)


def _position_in_queue(job: Job) -> Iterator[Reason]:
    if job.apart:
        text = (
            _("It waits for a runner of its own, since its process has died under it before.")
            if job.losses >= SUSPECT_AFTER
            else _("It waits for a runner of its own, since a timeout ended its last runner.")
        )
        yield Reason("apart", text)
    elif " " not in (job.limit_key or ""):  # The values of a `limit_by` share no turns.
        yield from lines.why_not_its_turn(job)
        if job.turn_key is not None:
            yield from lines.ahead_in_turn(job)
            return
    ahead = reports.ahead_of(job.pk, MAX_AHEAD + 1)
    if ahead > MAX_AHEAD:
        yield Reason("ahead", _("More than %(n)s jobs are ahead of it.") % {"n": f"{MAX_AHEAD:,}"})
    elif ahead:
        text = ngettext("%(n)s job is ahead of it.", "%(n)s jobs are ahead of it.", ahead)
        yield Reason("ahead", text % {"n": f"{ahead:,}"})

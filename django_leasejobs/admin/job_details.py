"""The template context that describes a job, for its page and the pages of its dead letters."""

from contextlib import suppress
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest
from django.utils.translation import gettext as _

from django_leasejobs.core import registry
from django_leasejobs.models import Job
from django_leasejobs.monitoring import why
from django_leasejobs.store.edit import own_batches
from django_leasejobs.values.scopes import limit_as_written, unscoped
from django_leasejobs.values.waits import NOT_LIMITS

from .calls import Call, captured_rows, show
from .canvas import canvas_facts
from .timeline import timeline_context

_ATTEMPTS_PER_PAGE = 20
_MAX_LETTERS = 50


def job_call(job: Job, reveal: bool) -> Call:
    return Call(job.name, job.args, job.kwargs, reveal)


def job_facts(job: Job, reveal: bool) -> list[tuple[str, object]]:
    """What tells a job from others on a confirmation."""
    arguments = job_call(job, reveal).preview or _("none")
    return [
        (_("Job"), str(job)),
        *scope_facts(job),
        (_("Arguments"), arguments),
        *canvas_facts(job),
    ]


def scope_facts(job: Job) -> list[tuple[str, object]]:
    return [(_("Scope"), job.scope)] if job.scope else []


def progress_facts(job: Job) -> list[tuple[str, object]]:
    """What earlier attempts have left for the next one, for the user who edits the job."""
    facts: list[tuple[str, object]] = []
    if job.checkpoint is not None:
        facts.append((_("Checkpoint"), show(job.checkpoint, reveal=True)))
    if job.progress_done is not None:
        counts = (job.progress_done, job.progress_total)
        facts.append((_("Progress"), " / ".join(f"{n:,}" for n in counts if n is not None)))
    if batch_ids := own_batches(job.pk):
        facts.append((_("Batches opened"), ", ".join(f"#{pk}" for pk in batch_ids)))
    if job.workflow is not None:
        facts.append((_("Steps on record"), f"{job.steps.count():,}"))
    return facts


def job_context(request: HttpRequest, job: Job, reveal: bool) -> dict[str, Any]:
    call, handler = job_call(job, reveal), registry.find_quietly(job.name)
    outputs = {
        column: show(value, reveal)
        for column in ("result", "checkpoint")
        if (value := getattr(job, column)) is not None
    }
    reasons = []
    with suppress(Job.DoesNotExist):  # The job may have been pruned just now.
        reasons = why(job)
    history = Paginator(job.history.order_by("-id"), _ATTEMPTS_PER_PAGE)
    attempts = history.get_page(request.GET.get("attempts"))
    letters: list[Any] = list(job.dead_letters.order_by("-token")[:_MAX_LETTERS])
    for letter in letters:
        if letter.old_args is not None:
            letter.former_call = Call(job.name, letter.old_args, letter.old_kwargs, reveal)
    _scope, line = unscoped(job.line or "")
    limit = "" if job.limit_key in NOT_LIMITS else limit_as_written(job.limit_key or "")
    meta = job.meta if isinstance(job.meta, dict) else {}
    return {
        "job": job,
        "live": job.finished_at is None,
        "call": call,
        "canvas": canvas_facts(job),
        "captured": captured_rows(job.meta, reveal),
        "limit": limit,
        "options": handler and handler.options,
        "misfit": handler and call.known and handler.parameters.misfit(job.args, job.kwargs),
        "reasons": reasons,
        "line": line,
        "fair_value": job.turn_subkey if job.scope else job.turn_key,
        "schedule_name": meta.get("schedule"),
        "occurrence": meta.get("occurrence"),
        "callback_of": meta.get("batch"),
        "attempts": attempts,
        "letters": letters,
        **outputs,
        **timeline_context(request, job, reveal),
    }

"""The template context that describes a job, for its page and the pages of its dead letters."""

from contextlib import suppress
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest

from django_leasejobs.core import registry
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.monitoring import why

from .masking import Call

_ATTEMPTS_PER_PAGE = 20
_MAX_LETTERS = 50


def job_call(job: Job, reveal: bool) -> Call:
    """The job's arguments. Secrets from before an edit are masked too: old errors may hold them."""
    edits = DeadLetter.objects.filter(job_id=job.pk, old_args__isnull=False)
    former = () if reveal else edits.values_list("old_args", "old_kwargs")
    return Call(job.name, job.args, job.kwargs, reveal, former)


def job_context(request: HttpRequest, job: Job, reveal: bool) -> dict[str, Any]:
    call, handler = job_call(job, reveal), registry.find_quietly(job.name)
    outputs = {
        column: call.show(value)
        for column in ("result", "checkpoint")
        if (value := getattr(job, column)) is not None
    }
    reasons = []
    with suppress(Job.DoesNotExist):  # The job may have been pruned just now.
        reasons = [(call.scrub_in(r.text, job.limit_key), r.job_ids) for r in why(job)]
    history = Paginator(job.history.order_by("-id"), _ATTEMPTS_PER_PAGE)
    attempts = history.get_page(request.GET.get("attempts"))
    letters = []
    for row in job.dead_letters.order_by("-token")[:_MAX_LETTERS]:
        old = None if row.old_args is None else Call(job.name, row.old_args, row.old_kwargs, reveal)
        letters.append((row, old))
    meta = job.meta if isinstance(job.meta, dict) else {}
    return {
        "job": job,
        "live": job.finished_at is None,
        "call": call,
        "options": handler and handler.options,
        "misfit": handler and call.known and handler.parameters.misfit(job.args, job.kwargs),
        "key": call.scrub(job.key),
        "limit": call.scrub(job.limit_key),
        "reasons": reasons,
        "schedule_name": meta.get("schedule"),
        "occurrence": meta.get("occurrence"),
        "callback_of": meta.get("batch"),
        "attempts": attempts,
        "failures": [(f, call.scrub(f.error), call.scrub(f.traceback)) for f in attempts],
        "letters": letters,
        **outputs,
    }

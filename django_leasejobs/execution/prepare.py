"""The first part of an attempt: decode the arguments, and check that this code accepts them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.db import Error

from django_leasejobs.core import meta, middleware
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.running_job import RunningJob, Stopped
from django_leasejobs.db.errors import is_locked, is_outage, is_refusal
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.store import debounce, leases
from django_leasejobs.store.claim import Claim, fetch
from django_leasejobs.store.outcomes import Released
from django_leasejobs.values import payloads
from django_leasejobs.values.text import one_line
from django_leasejobs.values.waits import LINE

# Loads a job's records, given its `workflow` column. It may return a call to make in place of the
# handler's.
WorkflowResumer = Callable[[RunningJob, str], Callable[[], object] | None]
_resume_workflow: WorkflowResumer


def register_workflows(resumer: WorkflowResumer) -> None:
    global _resume_workflow  # noqa: PLW0603
    _resume_workflow = resumer


def prepare(job: RunningJob, handler: HandlerSpec) -> Callable[[], object] | Released:
    """Return the call to make, or the outcome for a job that must not start here."""
    try:
        return _prepare(job, handler)
    except Error as error:
        if is_refusal(error) or not (is_locked(error) or is_outage(error)):
            raise
        # The job has not started, so the database's trouble costs it nothing.
        return Released(started=False, delay=0.0 if is_locked(error) else 1.0)


def _prepare(job: RunningJob, handler: HandlerSpec) -> Callable[[], object] | Released:
    claim, workflow = job.claim, None
    if claim.args is not None and claim.kwargs is not None:
        args_text, kwargs_text = claim.args, claim.kwargs
    elif row := fetch(claim.id):  # A claim leaves out large arguments and the checkpoint.
        args_text, kwargs_text, job.checkpoint, workflow = row
    else:
        raise Stopped
    job.arguments, job.own_signals = (args_text, kwargs_text), handler.own_signals
    try:
        args = [] if args_text == "[]" else payloads.decode(args_text)
        kwargs = {} if kwargs_text == "{}" else payloads.decode(kwargs_text)
    except ValueError:
        args = kwargs = None
    if type(args) is not list or type(kwargs) is not dict:
        return decline(claim, "unreadable arguments")
    try:
        handler.parameters.check(args, kwargs)
    except InvalidArguments:
        return decline(claim, ", ".join([f"{len(args)} positional"] * bool(args) + sorted(kwargs)))
    if claim.meta and meta.has_captured(claim.meta) and (lacking := _read_context(job)):
        return decline(claim, lacking)
    if job.captured and callable(handler.options.limit_by) and middleware.installed():
        # The function may need the job's tenant, as it had at enqueue.
        job.changed_limit = partial(_changed_limit, job, handler, args, kwargs)
    elif handler.limited and (limit_key := _changed_limit(job, handler, args, kwargs)):
        return Released(started=False, limit_key=limit_key)
    if claim.debounce_count and claim.start_pending:
        names = [claim.name, handler.name, *handler.options.aliases]
        if (started := debounce.start(claim, names)) is None:
            return Released(started=False, delay=debounce.seconds_to_wait(claim.id, names))
        if started.debounce_count != claim.debounce_count:  # It has new arguments and context.
            job.claim, job.captured, job.scope = started, {}, None
            return _prepare(job, handler)
    elif claim.start_pending and not leases.start(claim.lease):
        return Released(started=False)
    if job.stop_reason in {"cancel", "lost"}:
        return Released(started=False)
    if workflow and (undo := _resume_workflow(job, workflow)):
        return undo
    return partial(handler.func, *args, **kwargs)


def decline(claim: Claim, shape: str) -> Released:
    """Leave the job for a worker with other code. This worker will not claim that shape again."""
    return Released(started=False, declined=one_line(f"{claim.name}({shape})", 1000))


def _read_context(job: RunningJob) -> str | None:
    """Give the job what was captured for it. Return what this worker lacks for that, if any."""
    try:
        origin = meta.read(job.claim.meta)
    except ValueError:
        return "unreadable context"
    job.captured, job.scope = origin.get("captured", {}), origin.get("scope")
    if lacking := middleware.lacking(job.captured):
        return f"needs {', '.join(lacking)}"
    for path, variable in middleware.variables().items():
        if path in job.captured:
            variable.set(job.captured[path])
    return None


def _changed_limit(
    job: RunningJob, handler: HandlerSpec, args: list[Any], kwargs: dict[str, Any]
) -> str | None:
    """The limit that the job belongs under, if the code that enqueued it had another or none."""
    claim, key = job.claim, handler.limit_key(args, kwargs, job.scope)
    if claim.limit_key in (key, LINE):  # Only a test claims a job that is behind in its line.
        return None
    # A limit_by that gives a new value each time would move the job for ever.
    is_steady = claim.limit_key is None or key == handler.limit_key(args, kwargs, job.scope)
    return key if is_steady else None

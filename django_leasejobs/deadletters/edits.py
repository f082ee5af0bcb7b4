"""Work out what new arguments mean for dead jobs, before anything is changed."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from django_leasejobs.core import meta, registry
from django_leasejobs.core.arguments import Parameters, unchecked
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.keys import KeyFunction
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.store.edit import Edit, JobEdit
from django_leasejobs.values.scopes import scoped


def plan(
    batches: Iterable[list[int]],
    args: Sequence[object] | None,
    kwargs: Mapping[str, object] | None,
    keep_progress: bool | None,
) -> Edit:
    """Check the arguments against the job of each letter in `batches`, and return the changes."""
    if not isinstance(args, list | tuple | None) or not isinstance(kwargs, Mapping | None):
        raise InvalidArguments("To replay with new arguments, args is a list and kwargs a dict.")
    args_text, kwargs_text, jobs = "[]", "{}", {}
    for ids in batches:
        letters = DeadLetter.objects.filter(pk__in=ids).select_related("job").order_by("pk")
        for letter in letters.defer("old_args", "old_kwargs", "job__checkpoint", "job__result"):
            job, handler = letter.job, registry.find(letter.job.name)
            parameters = handler.parameters if handler else unchecked(job.name)
            new = job.args if args is None else args, job.kwargs if kwargs is None else dict(kwargs)
            if args is not None or kwargs is not None:
                args_text, kwargs_text = parameters.encode(*new)
            changed = _normalised(parameters, *new) != _normalised(parameters, job.args, job.kwargs)
            clears = changed if keep_progress is None else not keep_progress
            edit = JobEdit(job.pk, job.limit_key, clears, frees_batches=changed and clears)
            if handler and changed:
                edit = _with_limit_and_key(edit, job, handler, new)
            jobs[letter.pk] = edit
    _refuse_shared_keys(jobs.values())
    return Edit(None if args is None else args_text, None if kwargs is None else kwargs_text, jobs)


def _with_limit_and_key(
    edit: JobEdit, job: Job, handler: HandlerSpec, call: tuple[Any, Any]
) -> JobEdit:
    """Add the limit and the key that the new call gives the job."""
    scope = None
    if meta.captured_in(job.meta):
        handler, scope = handler.outside_context(job.meta), job.meta.get("scope")
    limit_of = partial(handler.limit_key, scope=scope)
    limit = _evaluate(job, "limit", limit_of, call) if handler.limited else None
    edit = edit._replace(limit_key=limit)
    if handler.key_function and _key_follows_arguments(job, handler.key_function):
        key = _evaluate(job, "key", handler.key_function, call)
        edit = edit._replace(settings=handler.settings, key=key and scoped(scope, key))
    return edit


def _normalised(parameters: Parameters, args: Any, kwargs: Any) -> str:
    """The same text for two calls that differ only in how they pass their arguments."""
    try:
        bound = parameters.signature.bind(*args, **dict(sorted(kwargs.items())))
    except (TypeError, AttributeError):  # Stored arguments may not fit, or be unreadable.
        return repr((args, kwargs))
    bound.apply_defaults()
    return repr(bound.arguments)


def _key_follows_arguments(job: Job, key_of: KeyFunction) -> bool:
    """False for a key from `using(key=)`, which names the work whatever its arguments are."""
    # A dead job keeps a key with a duration, unless version 0.1.0 freed it in an edit.
    if job.key is None or (job.key_until == "expired" and not job.key_held):
        return True
    try:
        return bool(key_of(job.args, job.kwargs) == job.key)
    except Exception:  # The old arguments may be the reason that the job died.
        return True


def _evaluate(job: Job, what: str, function: KeyFunction, call: tuple[Any, Any]) -> str | None:
    try:
        return function(*call)
    except InvalidOption:
        raise
    except Exception as error:
        raise InvalidArguments(
            f"{job.name}: its {what} cannot be made from these arguments: {error!r:.200}."
        ) from error


def _refuse_shared_keys(jobs: Iterable[JobEdit]) -> None:
    takers: dict[tuple[str, str], int] = {}
    for job in jobs:
        if job.settings and job.key:
            first = takers.setdefault((job.settings.name, job.key), job.id)
            if first != job.id:
                raise InvalidArguments(
                    f"{job.settings.name}: these arguments give jobs #{first} and #{job.id} the "
                    "same key, so nothing was replayed. Replay one, and discard the other."
                )

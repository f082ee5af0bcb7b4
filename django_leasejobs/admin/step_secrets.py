"""A step's arguments and result, and the secrets in them. Those count as secrets of its job."""

import inspect
from collections.abc import Sequence
from typing import Any

from django.db.models import Q, QuerySet
from django.db.models.lookups import IsNull

from django_leasejobs.core.call_secrets import call_secrets
from django_leasejobs.db.time_limits import if_small
from django_leasejobs.models import Job, Step
from django_leasejobs.values.masking import Secrets
from django_leasejobs.workflows import registry

from .calls import Call

_LARGEST_SHOWN = 20_000
_VALUES = ("args", "kwargs", "result")
_CALLS = ("step", "undo")
# The secrets of this many latest steps are masked in all that is shown about their job.
_LATEST_STEPS = 100


def with_small_values(steps: QuerySet[Step]) -> QuerySet[Any]:
    """A value that is too large to show is None, and is not read."""
    small = {f"small_{column}": if_small(column, _LARGEST_SHOWN) for column in _VALUES}
    is_large = Q(IsNull(small["small_result"], True), result__isnull=False)
    return steps.defer(*_VALUES, "traceback").annotate(**small, result_is_large=is_large)


def add_step_call(step: Any, reveal: bool) -> None:
    """Set `call`, `secrets` and `knows_secrets` on a step from `with_small_values`."""
    step.call, step.secrets = None, Secrets([step.small_result])
    step.knows_secrets = step.kind not in _CALLS or None not in (step.small_args, step.small_kwargs)
    if step.kind == "step" and step.knows_secrets:
        call = _by_name(step.name, step.small_args, step.small_kwargs)
        step.call = Call("", *call, reveal)
        step.secrets |= call_secrets("", *call)


def secrets_of_steps(job: Job) -> Secrets:
    secrets = Secrets()
    if job.workflow is None:
        return secrets
    steps = list(with_small_values(job.steps.order_by("-position"))[:_LATEST_STEPS])
    # An undo has the name, key and number of its step, and is given that step's values.
    failed = {(s.name, s.key, s.number) for s in steps if s.error or s.attempts > 1}
    for step in steps:
        add_step_call(step, reveal=False)
        secrets |= step.secrets
        if step.kind == "step" and _is_large(step) and (step.name, step.key, step.number) in failed:
            secrets |= _read_whole(step)
    return secrets


def _is_large(step: Any) -> bool:
    return not step.knows_secrets or step.result_is_large


def _read_whole(step: Step) -> Secrets:
    """Values that are too large to show may still be quoted by an error in the job's history."""
    secrets = Secrets()
    for args, kwargs, result in Step.objects.filter(pk=step.pk).values_list(*_VALUES):
        secrets |= call_secrets("", *_by_name(step.name, args, kwargs)) | Secrets([result])
    return secrets


def add_secrets_of_failed_steps(letters: Sequence[Any]) -> None:
    """A letter's error is its step's, and may quote what only that step was given."""
    in_steps = [letter for letter in letters if letter.failed_step]
    # An undo is given its step's arguments and result.
    names = {letter.failed_step.removeprefix("undo ") for letter in in_steps}
    for letter in in_steps:
        steps = Step.objects.filter(job_id=letter.job_id, kind="step", name__in=names)
        for step in with_small_values(steps.order_by("-position"))[:_LATEST_STEPS]:
            add_step_call(step, reveal=False)
            letter.secrets |= step.secrets
            letter.knows_secrets &= not _is_large(step)


def _by_name(step_name: str, args: object, kwargs: object) -> tuple[object, object]:
    """The call with every argument under its parameter's name, if this code has the step."""
    declared = registry.find(step_name)
    if declared is None or not isinstance(args, list) or not isinstance(kwargs, dict):
        return args, kwargs
    try:
        return [], dict(inspect.signature(declared.function).bind(*args, **kwargs).arguments)
    except TypeError:
        return args, kwargs

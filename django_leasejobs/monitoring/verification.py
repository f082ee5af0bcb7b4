"""Find the stored jobs, schedules and callbacks that this process's code cannot run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from django_leasejobs.core import meta, middleware
from django_leasejobs.core.registry import require
from django_leasejobs.db import clock
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Batch, Job, Schedule
from django_leasejobs.schedules.timing import Timing
from django_leasejobs.store.shapes import shapes
from django_leasejobs.values import payloads

from .missing_steps import missing_steps

_PAGE = 50

Kind = Literal["jobs", "dead_letters", "schedule", "callback", "step"]


@dataclass(frozen=True, slots=True)
class Misfit:
    """A schedule, a callback, or a group of jobs with one error. `job_id` is the first job."""

    kind: Kind
    handler: str
    error: str
    count: int = 1
    job_id: int | None = None
    schedule: str | None = None
    batch_id: int | None = None


def misfits() -> list[Misfit]:
    errors = [*_of_jobs("jobs"), *_of_schedules(), *_of_callbacks()]
    return [*errors, *_of_jobs("dead_letters"), *_of_steps()]


def _of_jobs(kind: Kind) -> list[Misfit]:
    counts = shapes(dead=kind == "dead_letters")
    ids = sorted(counts)
    found: dict[tuple[str, str], Misfit] = {}
    for start in range(0, len(ids), _PAGE):
        samples = Job.objects.filter(pk__in=ids[start : start + _PAGE]).order_by("id")
        for job_id, name, *call in samples.values_list("id", "name", "args", "kwargs", "meta"):
            if error := _error(name, *call):
                group = found.get((name, error)) or Misfit(
                    kind, name, error, count=0, job_id=job_id
                )
                found[name, error] = replace(group, count=group.count + counts[job_id])
    return sorted(found.values(), key=lambda misfit: -misfit.count)


def _of_schedules() -> Iterator[Misfit]:
    """Check schedules made at run time. A worker updates or retires those declared in code."""
    rows = Schedule.objects.filter(declared=False).order_by("name")
    now = clock()
    for row in rows.iterator():
        error = _error(row.handler, row.args, row.kwargs, row.meta)
        try:
            Timing.of(row).after(now)
        except ValueError as invalid:
            error = error or str(invalid)
        if error:
            yield Misfit("schedule", row.handler, error, schedule=row.name)


def _of_callbacks() -> Iterator[Misfit]:
    """Check the callbacks that open batches have not enqueued yet."""
    for batch in Batch.objects.filter(closed_at=None).order_by("id").iterator():
        for call, fired in (
            (batch.on_finish, batch.finished_at),
            (batch.on_success, batch.succeeded_at),
        ):
            if call and not fired and (error := _callback_error(call)):
                yield Misfit("callback", call["name"], error, batch_id=batch.pk)


def _callback_error(call: dict[str, Any]) -> str | None:
    try:
        args, kwargs = payloads.decode(call["args"]), payloads.decode(call["kwargs"])
        origin = meta.read(call.get("meta"))
    except ValueError as error:
        return f"{call['name']}: the stored arguments cannot be read. {error}"
    return _error(call["name"], args, kwargs, origin)


def _of_steps() -> Iterator[Misfit]:
    for step in missing_steps():
        yield Misfit("step", step.handler, step.error, count=step.jobs, job_id=step.first_job_id)


def _error(name: str, args: object, kwargs: object, origin: object) -> str | None:
    try:
        handler = require(name)
    except InvalidOption as error:
        return f"{error} If it was renamed, add the old name to its aliases."
    return handler.parameters.misfit(args, kwargs) or middleware.misfit(origin)

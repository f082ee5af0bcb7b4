"""What is stored that this process's code could not run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.handlers import require
from django_leasejobs.models import Job, Schedule
from django_leasejobs.store.shapes import shapes

_PAGE = 50

Kind = Literal["jobs", "dead_letters", "schedule"]


@dataclass(frozen=True, slots=True)
class Misfit:
    """Jobs that fail in one way, with the id of the first, or a schedule with its name."""

    kind: Kind
    handler: str
    error: str
    count: int = 1
    job_id: int | None = None
    schedule: str | None = None


def misfits() -> list[Misfit]:
    return [*_of_jobs("jobs"), *_of_schedules(), *_of_jobs("dead_letters")]


def _of_jobs(kind: Kind) -> list[Misfit]:
    counts = {shape.first_id: shape.jobs for shape in shapes(dead=kind == "dead_letters")}
    ids = sorted(counts)
    found: dict[tuple[str, str], Misfit] = {}
    for start in range(0, len(ids), _PAGE):
        samples = Job.objects.filter(pk__in=ids[start : start + _PAGE]).order_by("id")
        for job_id, name, args, kwargs in samples.values_list("id", "name", "args", "kwargs"):
            if error := _error(name, args, kwargs):
                known = found.get((name, error)) or Misfit(kind, name, error, 0, job_id)
                found[name, error] = replace(known, count=known.count + counts[job_id])
    return sorted(found.values(), key=lambda misfit: -misfit.count)


def _of_schedules() -> Iterator[Misfit]:
    """Those in the database only. Declared ones give way to what this code declares, or retire."""
    rows = Schedule.objects.filter(declared=False).order_by("name")
    for schedule, name, args, kwargs in rows.values_list("name", "handler", "args", "kwargs"):
        if error := _error(name, args, kwargs):
            yield Misfit("schedule", name, error, schedule=schedule)


def _error(name: str, args: object, kwargs: object) -> str | None:
    try:
        handler = require(name)
    except InvalidOption as error:
        return f"{error} If it was renamed, add the old name to its aliases."
    if type(args) is not list or type(kwargs) is not dict:
        return f"{name}: the stored arguments cannot be read."
    try:
        handler._parameters.check(args, kwargs)
    except InvalidArguments as error:
        return str(error)
    return None

"""Find the recorded steps of unfinished workflows that this process's code no longer has."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import Count, Min, Q

from django_leasejobs.models import DeadLetter, Step
from django_leasejobs.workflows import registry


class MissingStep(NamedTuple):
    handler: str
    error: str
    jobs: int
    first_job_id: int


def missing_steps() -> Iterator[MissingStep]:
    may_run = Q(job__finished_at=None) | Q(job_id__in=DeadLetter.objects.open().values("job_id"))
    groups = (
        Step.objects.filter(may_run, kind="step")
        .exclude(state="rewound")
        .values_list("job__name", "name", "undo_module")
        .annotate(jobs=Count("job", distinct=True), first=Min("job"))
        .order_by("-jobs", "job__name", "name")
    )
    for handler, name, undo_module, jobs, first in groups:
        if registry.find(name) is None:
            effect = "cannot be undone" if undo_module else "is no longer used"
            error = (
                f"{handler} has a record of the step {name}, which this code lacks, so the record "
                f"{effect}. If the step was renamed, add the old name to its aliases, or it runs "
                "again."
            )
            yield MissingStep(handler, error, jobs, first)

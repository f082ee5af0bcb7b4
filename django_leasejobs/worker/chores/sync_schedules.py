"""Write the schedules that this code declares, and retire those that no worker declares."""

from django_leasejobs import schedules

from .base import ChoreContext, ChoreResult


def run(context: ChoreContext) -> ChoreResult:
    return ChoreResult(again_in=schedules.sync(context.worker_name))

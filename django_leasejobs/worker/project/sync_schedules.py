"""Write the schedules that this code declares, and retire those that no worker declares."""

from django_leasejobs import schedules
from django_leasejobs.worker.chores.base import ChoreResult


def run(worker_name: str) -> ChoreResult:
    return ChoreResult(again_in=schedules.sync(worker_name), wake={"find_work": 0.0})

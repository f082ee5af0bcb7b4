"""Create the jobs of schedules that are due."""

from django_leasejobs import schedules
from django_leasejobs.worker.chores.base import ChoreResult, seconds_until_more


def run(worker_name: str) -> ChoreResult:
    fired = bool(schedules.fire_due())
    again_in = seconds_until_more("fire_schedules", did_work=fired)
    return ChoreResult(again_in=again_in, wake={"find_work": 0.0} if fired else {})

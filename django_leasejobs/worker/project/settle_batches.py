"""Enqueue the callbacks of batches that have ended, and advance trial replays."""

from django_leasejobs import batches, deadletters
from django_leasejobs.worker.chores.base import ChoreResult


def run(worker_name: str) -> ChoreResult:
    changed = batches.settle() + deadletters.advance_trials()
    return ChoreResult(wake={"find_work": 0.0} if changed else {})

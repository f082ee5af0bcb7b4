"""Enqueue the callbacks of batches that have ended, and advance trial replays."""

from django_leasejobs import batches, deadletters

from .base import ChoreContext, ChoreResult


def run(context: ChoreContext) -> ChoreResult:
    changed = batches.settle() + deadletters.advance_trials()
    return ChoreResult(wake={"find_work": 0.0} if changed else {})

"""Add what this worker has counted to the stored totals."""

from .base import ChoreContext, ChoreResult


def run(context: ChoreContext) -> ChoreResult:
    context.leases.totals.write()
    return ChoreResult(again_in=min(5.0, context.config.lease / 3))

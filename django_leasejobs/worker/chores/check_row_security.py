"""Warn of rows that this worker cannot see. `migrate` checks too, but often under another role."""

from django_leasejobs.core import logs
from django_leasejobs.db import database
from django_leasejobs.db.visibility import row_security_problem

from .base import ChoreContext, ChoreResult


def run(context: ChoreContext) -> ChoreResult:
    if problem := row_security_problem(database()):
        logs.logger.warning("%s (leasejobs.W032)", problem)
    return ChoreResult()

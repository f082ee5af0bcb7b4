"""Recurring schedules. Every worker fires them, under a row lock and with no leader.

timing       a cron expression or an interval, as instants
deciding     which due occurrences get a job
definition   checking what people write
declaring    `schedule()`
versions     whose declaration counts while old and new workers disagree
syncing      writing declarations to rows, and retiring
editing      what saving a row does
firing       one batch of due rows
making       the jobs
records      what became of each occurrence
watching     the jobs that health goes by
actions      pause, resume, run now, backfill
"""

from .declarations import declared_names, schedule
from .fire import fire_due
from .sync_rows import sync

__all__ = ["declared_names", "fire_due", "schedule", "sync"]

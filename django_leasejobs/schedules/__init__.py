"""Recurring schedules. There is no leader: every worker fires them, under a row lock.

Start reading at `fire.py`, which turns due occurrences into jobs, or at `sync_rows.py`.
"""

from .declarations import declared_names, schedule
from .fire import fire_due
from .sync_rows import sync

__all__ = ["declared_names", "fire_due", "schedule", "sync"]

"""Cron expressions and time zones. This package uses no database and no clock.

Clock changes follow cron's own rule. A fixed time runs once: right after a skipped hour, or in the
first pass of a repeated hour. If the minute or the hour starts with `*`, the expression follows
real time: it runs in both passes of a repeated hour, and not for a skipped hour.
"""

from .occurrences import next_occurrence, previous_occurrence
from .parsing import MAX_LENGTH, normalize, warning_about
from .zones import get_zone

__all__ = [
    "MAX_LENGTH",
    "get_zone",
    "next_occurrence",
    "normalize",
    "previous_occurrence",
    "warning_about",
]

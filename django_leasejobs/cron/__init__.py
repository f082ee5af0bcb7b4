"""Cron expressions and time zones, with no database and no clock.

Clock changes follow cron's own rule. A fixed time runs once: at the end of a gap, or in
the first pass of a repeated hour. When the minute or the hour starts with `*`, the
expression follows real time: it runs in both passes, and not in a gap.
"""

from .occurrences import next_occurrence, previous_occurrence
from .parsing import MAX_LENGTH, normalize
from .zones import get_zone

__all__ = [
    "MAX_LENGTH",
    "get_zone",
    "next_occurrence",
    "normalize",
    "previous_occurrence",
]

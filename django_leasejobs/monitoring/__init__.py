"""The state of the system, for the URLs, the metrics, the command line and the admin.

Messages are in the active language. They are plain text, so escape them where they are shown.
"""

from .health_checks import health
from .health_report import CHECKS, Health, Problem
from .reasons import Reason
from .snapshot_types import (
    Count,
    LeasedJob,
    OldTransaction,
    QueueStatus,
    ScheduleStatus,
    Snapshot,
    WorkerStatus,
)
from .take_snapshot import snapshot
from .why_waiting import why

__all__ = [
    "CHECKS",
    "Count",
    "Health",
    "LeasedJob",
    "OldTransaction",
    "Problem",
    "QueueStatus",
    "Reason",
    "ScheduleStatus",
    "Snapshot",
    "WorkerStatus",
    "health",
    "snapshot",
    "why",
]

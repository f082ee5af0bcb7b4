"""The state of the system, which the URLs, the metrics, the command line and the admin all read.

Texts are in the active language, and are plain text: escape them for wherever they go.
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

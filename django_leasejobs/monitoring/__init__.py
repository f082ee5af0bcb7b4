"""The state of the system, which the URLs, the metrics, the command line and the admin all read.

Texts are in the active language, and are plain text: escape them for wherever they go.
"""

from .figures import (
    Count,
    OldTransaction,
    QueueStatus,
    RunningJob,
    ScheduleStatus,
    Snapshot,
    WorkerStatus,
)
from .reasons import Reason
from .status import snapshot
from .verdict import CHECKS, Health, Problem, health
from .waiting import why

__all__ = [
    "CHECKS",
    "Count",
    "Health",
    "OldTransaction",
    "Problem",
    "QueueStatus",
    "Reason",
    "RunningJob",
    "ScheduleStatus",
    "Snapshot",
    "WorkerStatus",
    "health",
    "snapshot",
    "why",
]

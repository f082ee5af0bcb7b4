"""The state of the system, for the URLs, the metrics, the command line and the admin.

Messages are in the active language. They are plain text, so escape them where they are shown.
"""

from .health_checks import health
from .health_report import Health, Reason
from .snapshot_types import Count, Snapshot
from .take_snapshot import snapshot
from .why_waiting import why

__all__ = ["Count", "Health", "Reason", "Snapshot", "health", "snapshot", "why"]

"""What monitoring and the admin read. Nothing here writes."""

from django_leasejobs.db.session import oldest_snapshot

from .activity import (
    deaths_last_hour,
    leases,
    open_letters,
    recent_queues,
    used_queues,
    worker_kinds,
)  # fmt: skip
from .waiting import Head, ahead_of, counts, depths, estimate, heads, limit_heads

__all__ = [
    "Head", "ahead_of", "counts", "deaths_last_hour", "depths", "estimate", "heads", "leases",
    "limit_heads", "oldest_snapshot", "open_letters", "recent_queues", "used_queues",
    "worker_kinds",
]  # fmt: skip

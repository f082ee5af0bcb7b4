"""What a worker has yet to write about its jobs, other than their outcomes."""

import json
from dataclasses import dataclass, field

from django.db import DataError

from django_leasejobs.store import finish, leases, limits
from django_leasejobs.store.claim import Lease


@dataclass
class JobUpdates:
    progress: dict[Lease, tuple[int, int | None]] = field(default_factory=dict)
    checkpoints: dict[Lease, str] = field(default_factory=dict)
    retry_delays: dict[Lease, float] = field(default_factory=dict)
    # Jobs under a rate that have started, and those that were released before they started.
    started: set[Lease] = field(default_factory=set)
    not_started: set[Lease] = field(default_factory=set)
    # Jobs whose process died, and whose transaction the server may still hold open.
    left_open: set[Lease] = field(default_factory=set)

    def write(self) -> dict[Lease, bool]:
        """Return the jobs whose checkpoint no longer waits, each with whether its lease is lost."""
        for pending, write in (
            (self.left_open, leases.end_transactions),
            (self.started, limits.confirm_starts),
            (self.not_started, limits.forget_starts),
        ):
            if pending:
                write(pending)
                pending.clear()
        if self.retry_delays:
            finish.change_retry_delays([(*lease, s) for lease, s in self.retry_delays.items()])
            self.retry_delays.clear()
        if self.progress:
            leases.save_progress([(*lease, *figures) for lease, figures in self.progress.items()])
            self.progress.clear()
        if not self.checkpoints:
            return {}
        statuses = leases.statuses(self.checkpoints.keys() - self._save_checkpoints())
        settled = [lease for lease in self.checkpoints if statuses.get(lease) != "held"]
        for lease in settled:
            del self.checkpoints[lease]
        return {lease: statuses.get(lease) == "lost" for lease in settled}

    def _save_checkpoints(self) -> set[Lease]:
        rows = [(*lease, text) for lease, text in self.checkpoints.items()]
        try:
            return leases.save_checkpoints(rows)
        except DataError:
            # A database that is not UTF-8 refuses some characters, which JSON can escape.
            escaped = [(job_id, token, json.dumps(json.loads(t))) for job_id, token, t in rows]
            return leases.save_checkpoints(escaped)

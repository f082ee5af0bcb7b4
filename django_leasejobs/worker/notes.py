"""What a worker has yet to write about its jobs, other than their outcomes."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from django.db import DataError

from django_leasejobs.store import leases, limits
from django_leasejobs.store.claim import Lease


@dataclass
class Notes:
    progress: dict[Lease, tuple[int, int | None]] = field(default_factory=dict)
    checkpoints: dict[Lease, str] = field(default_factory=dict)
    # Of jobs under a limit: those that have started, and those that went back without.
    starts: set[Lease] = field(default_factory=set)
    non_starts: set[Lease] = field(default_factory=set)
    # Jobs whose process died, and whose transaction the server may still hold open.
    left_open: set[Lease] = field(default_factory=set)

    def write(self, on_checkpoint: Callable[[Lease, bool], object]) -> None:
        """Write them. `on_checkpoint` learns of each that is settled, and if its lease is lost."""
        for pending, write in (
            (self.left_open, leases.end_transactions),
            (self.starts, limits.confirm_starts),
            (self.non_starts, limits.forget_starts),
        ):
            if pending:
                write(pending)
                pending.clear()
        if self.progress:
            leases.save_progress([(*lease, *figures) for lease, figures in self.progress.items()])
            self.progress.clear()
        if self.checkpoints:
            saved = self._save_checkpoints()
            standings = leases.statuses(self.checkpoints.keys() - saved)
            for lease in [lease for lease in self.checkpoints if standings.get(lease) != "held"]:
                del self.checkpoints[lease]
                on_checkpoint(lease, standings.get(lease) == "lost")

    def _save_checkpoints(self) -> set[Lease]:
        rows = [(*lease, text) for lease, text in self.checkpoints.items()]
        try:
            return leases.save_checkpoints(rows)
        except DataError:
            # A database that is not UTF-8 refuses some characters, which JSON can escape.
            escaped = [(job_id, token, json.dumps(json.loads(t))) for job_id, token, t in rows]
            return leases.save_checkpoints(escaped)

"""What a worker has yet to write about its jobs, other than their outcomes."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db import Error

from django_leasejobs.store import finish, kept_logs, leases, limits
from django_leasejobs.store.claim import Lease
from django_leasejobs.store.refusals import write_accepted

from .pending import Pending


class Checkpointed(NamedTuple):
    """A checkpoint that no longer waits: it is stored, its lease is lost, or it was refused."""

    lease: Lease
    lost: bool
    refusal: Error | None


@dataclass
class JobUpdates:
    progress: dict[Lease, tuple[int, int | None]] = field(default_factory=dict)
    checkpoints: Pending[str] = field(default_factory=Pending)
    logs: Pending[str] = field(default_factory=Pending)
    retry_delays: dict[Lease, float] = field(default_factory=dict)
    # Jobs under a rate that have started, and those that were released before they started.
    started: set[Lease] = field(default_factory=set)
    not_started: set[Lease] = field(default_factory=set)
    # Jobs whose process died, and whose transaction the server may still hold open.
    left_open: set[Lease] = field(default_factory=set)

    def write(self, on_refused: Callable[[Lease, str, Error], None]) -> None:
        """Write all but the checkpoints. What the database refuses is reported, and dropped."""
        if self.left_open:
            leases.end_transactions(self.left_open)
            self.left_open.clear()
        for what, pending, write in (
            ("start under its rate", self.started, limits.confirm_starts),
            ("release from its rate", self.not_started, limits.forget_starts),
            ("backoff", self.retry_delays, self._change_retry_delays),
            ("progress", self.progress, self._save_progress),
        ):
            for lease, error in write_accepted(list(pending), write).items():
                on_refused(lease, what, error)
            pending.clear()
        for batch in self.logs.batches():
            refused = _save_logs(batch)
            # An encoding that lacks a character still takes it as an escape.
            escaped = {k: batch[k].encode("ascii", "backslashreplace").decode() for k in refused}
            for lease, error in _save_logs(escaped).items():
                on_refused(lease, "log", error)
            for lease in batch:
                self.logs.remove(lease)

    def _change_retry_delays(self, some: Sequence[Lease]) -> None:
        finish.change_retry_delays([(*lease, self.retry_delays[lease]) for lease in some])

    def _save_progress(self, some: Sequence[Lease]) -> None:
        leases.save_progress([(*lease, *self.progress[lease]) for lease in some])

    def write_checkpoints(self) -> Iterator[Checkpointed]:
        for batch in self.checkpoints.batches():
            saved, refused = _save(batch)
            if refused:  # An encoding that lacks a character still takes it as an escape.
                escaped = {lease: json.dumps(json.loads(batch[lease])) for lease in refused}
                more, refused = _save(escaped)
                saved |= more
            statuses = leases.statuses(batch.keys() - saved - refused.keys())
            for lease in batch:
                if (status := statuses.get(lease)) != "held":
                    self.checkpoints.remove(lease)
                    yield Checkpointed(lease, status == "lost", refused.get(lease))


def _save_logs(logs: dict[Lease, str]) -> dict[Lease, Error]:
    return write_accepted(list(logs), lambda some: kept_logs.save([(*k, logs[k]) for k in some]))


def _save(checkpoints: dict[Lease, str]) -> tuple[set[Lease], dict[Lease, Error]]:
    saved: set[Lease] = set()

    def save(some: Sequence[Lease]) -> None:
        saved.update(leases.save_checkpoints([(*lease, checkpoints[lease]) for lease in some]))

    return saved, write_accepted(list(checkpoints), save)

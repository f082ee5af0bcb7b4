"""Which version of a schedule wins while old and new workers disagree. Pure functions.

Code has no date, so a row remembers the order in which it first saw each version. A later version
always wins. An earlier one is a rollback, and wins when no live worker declares the later one.
"""

import hashlib
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from django_leasejobs.values import payloads

from .validation import FIELDS, Values

#: After `migrate` writes a version, old workers leave it alone for this many seconds.
DEPLOY_SECONDS = 600.0
_MAX_VERSIONS = 20


class Declaration(NamedTuple):
    """The content of `Schedule.declaration`: which code has declared the schedule."""

    # Oldest first.
    versions: tuple[str, ...] = ()
    # The workers that have declared the current version, and when that version was written.
    workers: tuple[str, ...] = ()
    written_at: float = 0.0

    @classmethod
    def read(cls, stored: Any) -> "Declaration":
        try:
            return cls(tuple(stored["versions"]), tuple(stored["workers"]), stored["written_at"])
        except (LookupError, TypeError):
            return cls()

    def awaits_workers(self, now: datetime) -> bool:
        return not self.workers and now.timestamp() < self.written_at + DEPLOY_SECONDS

    def is_replaced_by(
        self, current: str, mine: str, worker: str, live: Collection[str], now: datetime
    ) -> bool:
        """Whether `mine` replaces the row's `current` version. `worker` is "" for `migrate`."""
        if mine not in self.versions or current not in self.versions:
            return True
        if self.versions.index(mine) > self.versions.index(current):
            return True
        if worker and self.awaits_workers(now):
            return False
        return not any(name in live for name in self.workers)

    def with_version(self, version: str, worker: str, now: datetime) -> "Declaration":
        versions = self.versions if version in self.versions else (*self.versions, version)
        return Declaration(versions[-_MAX_VERSIONS:], (worker,) if worker else (), now.timestamp())

    def with_worker(self, worker: str, live: Collection[str]) -> "Declaration":
        if not worker or worker in self.workers:
            return self
        return self._replace(workers=(*(name for name in self.workers if name in live), worker))


def version_of(values: Values) -> str:
    """A hash of a schedule's definition. The order of its keyword arguments does not matter."""
    ordered = {field: values[field] for field in FIELDS}
    if isinstance(ordered["kwargs"], dict):
        ordered["kwargs"] = sorted(ordered["kwargs"].items())
    if values.get("meta"):
        ordered["meta"] = values["meta"]
    return hashlib.sha256(payloads.encode(ordered).encode()).hexdigest()[:16]

"""Whose declaration counts while old and new workers disagree. These are pure functions.

Code carries no date, so a row remembers the order in which it first met each version. A later
one always wins. An earlier one is a rollback, and wins once no live worker declares the later.
"""

import hashlib
from collections.abc import Collection
from typing import Any, NamedTuple

from django_leasejobs.values import payloads

from .validation import FIELDS, Values

#: Seconds for which what `migrate` wrote waits for its first worker.
DEPLOY = 600.0
_REMEMBERED = 20


class Declaration(NamedTuple):
    """What a row remembers about the code that declares it."""

    # Oldest first.
    versions: tuple[str, ...] = ()
    # The workers that have declared the present version, and when it was written.
    workers: tuple[str, ...] = ()
    written_at: float = 0.0

    @classmethod
    def read(cls, stored: Any) -> "Declaration":
        try:
            return cls(tuple(stored["versions"]), tuple(stored["workers"]), stored["written_at"])
        except (LookupError, TypeError):
            return cls()

    def awaits_workers(self, now: float) -> bool:
        return not self.workers and now < self.written_at + DEPLOY

    def yields(
        self, present: str, mine: str, worker: str, live: Collection[str], now: float
    ) -> bool:
        """Whether `mine` replaces the row's `present` version. `worker` is "" for `migrate`."""
        if mine not in self.versions or present not in self.versions:
            return True
        if self.versions.index(mine) > self.versions.index(present):
            return True
        if worker and self.awaits_workers(now):
            return False
        return not any(name in live for name in self.workers)

    def written(self, version: str, worker: str, now: float) -> "Declaration":
        versions = self.versions if version in self.versions else (*self.versions, version)
        return Declaration(versions[-_REMEMBERED:], (worker,) if worker else (), now)

    def joined_by(self, worker: str, live: Collection[str]) -> "Declaration":
        if not worker or worker in self.workers:
            return self
        return self._replace(workers=(*(name for name in self.workers if name in live), worker))


def version_of(values: Values) -> str:
    """A digest of a definition, whatever the order of its keyword arguments."""
    ordered = {field: values[field] for field in FIELDS}
    if isinstance(ordered["kwargs"], dict):
        ordered["kwargs"] = sorted(ordered["kwargs"].items())
    return hashlib.sha256(payloads.encode(ordered, 2**30).encode()).hexdigest()[:16]

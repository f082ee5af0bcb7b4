"""Values that wait to be written, bounded in bytes: in memory, and in each statement."""

import pickle
import sqlite3
from collections.abc import Collection, Iterator, KeysView
from contextlib import suppress
from typing import Generic, TypeVar, cast

from django_leasejobs.store.claim import Lease

T = TypeVar("T")

MAX_IN_MEMORY = 8 << 20
# A single value that is larger than this goes in a statement of its own.
BATCH_BYTES = 2 << 20
BATCH_ROWS = 2000


def size_of(*texts: str) -> int:
    """The most bytes that these take, in memory or as UTF-8."""
    return sum(len(text) * (1 if text.isascii() else 4) for text in texts)


class Pending(Generic[T]):
    """One value for each lease. What does not fit in memory waits in a temporary file."""

    def __init__(self) -> None:
        self._values: dict[Lease, T | None] = {}  # None: it is in the file
        self._sizes: dict[Lease, int] = {}
        self._in_memory = 0
        self._file: sqlite3.Connection | None = None

    def __bool__(self) -> bool:
        return bool(self._values)

    def leases(self) -> KeysView[Lease]:
        return self._values.keys()

    def get(self, lease: Lease) -> T | None:
        value = self._values.get(lease)
        return self._load(lease) if value is None and lease in self._values else value

    def put(self, lease: Lease, value: T, size: int) -> None:
        if lease in self._values:
            self.remove(lease)
        self._values[lease] = value
        if size:
            self._sizes[lease] = size
            if self._in_memory + size > MAX_IN_MEMORY and self._spill(lease, value):
                self._values[lease] = None
            else:
                self._in_memory += size

    def put_empty(self, values: dict[Lease, T]) -> None:
        """Tuning: `put` for values that have no size."""
        for lease in self._sizes.keys() & values if self._sizes else ():
            self.remove(lease)
        self._values.update(values)

    def remove(self, lease: Lease) -> None:
        size = self._sizes.pop(lease, 0)
        if self._values.pop(lease) is not None:
            self._in_memory -= size
        elif self._file and None in self._values.values():
            with suppress(sqlite3.Error):
                self._file.execute("DELETE FROM pending WHERE lease = ?", [str(lease)])
        elif self._file:
            self._file.close()
            self._file = None

    def remove_all(self, leases: Collection[Lease]) -> None:
        if self._sizes:
            for lease in leases:
                self.remove(lease)
        else:  # Tuning: the usual case.
            for lease in leases:
                del self._values[lease]

    def batches(self) -> Iterator[dict[Lease, T]]:
        """All that waits now, a statement's worth at a time. Values stay until they are removed."""
        if not self._sizes and 0 < len(self._values) <= BATCH_ROWS:  # Tuning: the usual case.
            yield cast("dict[Lease, T]", self._values.copy())
            return
        batch: dict[Lease, T] = {}
        total = 0
        for lease in list(self._values):
            size = self._sizes.get(lease, 0)
            if batch and (total + size > BATCH_BYTES or len(batch) == BATCH_ROWS):
                yield batch
                batch, total = {}, 0
            if (value := self.get(lease)) is not None:
                batch[lease] = value
                total += size
        if batch:
            yield batch

    def _spill(self, lease: Lease, value: T) -> bool:
        """Return False if the disk is full. The value then stays in memory, and is not lost."""
        try:
            if self._file is None:
                self._file = sqlite3.connect("", isolation_level=None)
            self._file.execute("CREATE TABLE IF NOT EXISTS pending (lease PRIMARY KEY, value)")
            row = str(lease), pickle.dumps(value)
            self._file.execute("INSERT OR REPLACE INTO pending VALUES (?, ?)", row)
        except sqlite3.Error:
            return False
        return True

    def _load(self, lease: Lease) -> T:
        assert self._file is not None
        [(data,)] = self._file.execute("SELECT value FROM pending WHERE lease = ?", [str(lease)])
        value: T = pickle.loads(data)
        return value

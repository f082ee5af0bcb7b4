"""What the claim policy knows of each kind of waiting job."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from django_leasejobs.core.options import Options
from django_leasejobs.store.claim import Claim, ClaimingWorker

# A handler's options by its name, or None if the worker's code lacks it.
FindOptions = Callable[[str], Options | None]


class Capacity(NamedTuple):
    """What the worker can take now."""

    jobs: int
    # How many claimed jobs may wait for a thread.
    prefetch: int
    # Whether it can take a job that needs a runner of its own, and whether that may be a suspect.
    isolated: bool
    suspect: bool
    # Async jobs that it can take beside those: see `worker.coordinator.lanes`.
    on_loop: int = 0


def pause_after(seconds: float) -> float:
    """How long to wait after a search that took `seconds`, so that searching stays cheap."""
    return min(15 * seconds, 10.0)


class JobSource(ABC):
    """One kind of waiting job in one queue. `due` is when a claim is next worth trying."""

    def __init__(self, worker: ClaimingWorker, queue: str, find_options: FindOptions) -> None:
        self.worker, self.queue, self.find_options = worker, queue, find_options
        self.due, self.asked_at = 0.0, time.monotonic()

    def wake(self, limit_key: str | None) -> None:
        self.due = 0.0

    def slots_are_free(self, limit_keys: set[str]) -> None:  # noqa: B027
        """Jobs under these limits have ended, perhaps in other queues."""

    def fits(self, capacity: Capacity) -> bool:
        return capacity.jobs > 0

    @property
    def exhausted(self) -> bool:
        """Whether the source is empty, and has no state that is worth keeping."""
        return self.due == math.inf

    def take_places(self) -> list[tuple[str, str]]:
        """Each (kind, queue) to which the source has moved jobs since it was last asked."""
        return []

    @abstractmethod
    def claim(self, capacity: Capacity) -> list[Claim]: ...

"""What a coordinator needs around it. The usual parts are in `processes`, others in `inline`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Protocol

from django_leasejobs.core.options import Options
from django_leasejobs.core.running_job import StopReason
from django_leasejobs.execution.job_source import Capacity
from django_leasejobs.store.claim import Claim, Lease
from django_leasejobs.worker.leases.held_leases import HeldLeases
from django_leasejobs.worker.protocol import Message


class Pool(Protocol):
    """Where handlers run. The usual one is `RunnerPool`."""

    options: dict[str, Options]
    broken: bool

    @property
    def ready(self) -> bool: ...
    @property
    def running(self) -> int: ...
    @property
    def empty(self) -> bool: ...
    def update(self) -> float: ...
    def capacity(self) -> Capacity: ...
    def handlers_on_loop(self) -> frozenset[str]: ...
    def distribute(self, claims: list[Claim], valid_until: float) -> list[Claim]: ...
    def stop_job(self, lease: Lease, reason: StopReason) -> None: ...
    def confirm_checkpoint(self, lease: Lease, refusal: str | None) -> None: ...
    def reconnect(self) -> None: ...
    def wind_down(self, *, grace_is_over: bool) -> None: ...


class Project(Protocol):
    """Where the rest of the project's code runs. The usual one is `ProjectProcess`."""

    @property
    def broken(self) -> bool: ...
    def send(self, *message: object) -> None: ...
    def report(self, *message: object) -> None: ...
    def update(self) -> Iterator[Message]: ...
    def close(self, at_least_until: Callable[[], float]) -> None: ...


class Parts(Protocol):
    def open_project(self) -> Project: ...

    def open_pool(self, leases: HeldLeases) -> AbstractContextManager[Pool]: ...

    def connected(self) -> None:
        """The worker has reached its database, and is about to claim for the first time."""

    def connection_refused(self, now: float) -> None:
        """The server had no connection to spare for the coordinator."""

    def wait(self, until: float, *, for_reports: bool) -> None:
        """Sleep until that monotonic time, an answer from the project, or a call of `wake`."""

    def wake(self) -> None:
        """End the wait, or the next one. Safe from any thread and from a signal handler."""

    def close(self) -> None: ...

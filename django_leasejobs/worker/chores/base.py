"""What a chore is given, and what it returns. A chore does one small batch of work."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from django_leasejobs.core.options import Options
from django_leasejobs.store import poll
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.leases.held_leases import HeldLeases

BATCH = 1000


@dataclass(frozen=True, slots=True, kw_only=True)
class ChoreContext:
    config: WorkerConfig
    leases: HeldLeases
    # The options of the handlers that this worker's children have described, by name.
    options: Mapping[str, Options]
    # Whether notifications reach this worker.
    listening: bool
    # After an outage, the monotonic time by which other workers should have reconnected.
    others_back_at: float


@dataclass(frozen=True, slots=True, kw_only=True)
class ChoreResult:
    # Seconds until the chore should run again. With None it waits for the poll to find it work.
    again_in: float | None = None
    # Other chores that have work, each with the seconds until then.
    wake: Mapping[str, float] = field(default_factory=dict)
    # Where jobs now wait: a kind of source, and a queue.
    waiting: Collection[tuple[str, str]] = ()
    # Handlers whose options the chore needs.
    describe: Collection[str] = ()
    # The traceback, if the chore failed.
    error: str | None = None


def seconds_until_more(chore: str, *, did_work: bool) -> float | None:
    """When the chore next has work. Work that is due and was not done is locked, so wait a bit."""
    seconds = poll.seconds_until(chore)
    return 0.05 if seconds is not None and seconds <= 0 and not did_work else seconds

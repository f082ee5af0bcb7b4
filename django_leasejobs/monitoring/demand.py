"""How much work there is, for an autoscaler. It needs no worker, so it can start the first."""

from collections.abc import Collection
from dataclasses import dataclass

from django_leasejobs.store import poll

from .snapshot_types import Snapshot
from .take_snapshot import snapshot

# The work of these chores is already counted by queue, and expiry can wait for the next worker.
_UNCOUNTED_CHORES = {"promote_jobs", "take_over_leases", "fire_schedules", "expire_jobs"}


@dataclass(frozen=True, slots=True)
class Demand:
    state: Snapshot
    # Due chores that may create or wake jobs in any queue, such as a batch's callback.
    chores: int

    def as_json(self, names: Collection[str]) -> dict[str, int]:
        """The figures for these queues, or for all queues if `names` is empty."""

        def wanted(queue: str) -> bool:
            return not names or queue in names

        state = self.state
        queues = [queue for queue in state.queues if wanted(queue.name)]
        next_runs = [row.next_run_at for row in state.schedules if wanted(row.queue)]
        parts = {
            "due": sum(queue.due.value for queue in queues),
            "running": sum(queue.running for queue in queues),
            "schedules": sum(at is not None and at <= state.taken_at for at in next_runs),
            "chores": 0 if state.live_workers else self.chores,  # Any worker does them.
        }
        return {"demand": sum(parts.values()), **parts, "free_slots": free_slots(state, names)}


def read() -> Demand:
    chores = poll.find_work().chores
    due = {chore for chore, seconds in chores.items() if seconds <= 0}
    return Demand(snapshot(), len(due - _UNCOUNTED_CHORES))


def free_slots(state: Snapshot, queues: Collection[str] = ()) -> int:
    """How many more jobs could start now in workers that serve any of `queues`, or in all."""
    return sum(
        # A worker that prefetches holds more jobs than it runs.
        max(worker.threads + (worker.async_slots or 0) - worker.jobs, 0)
        for worker in state.live_workers
        if not worker.stopping
        if not queues or worker.queues is None or not set(queues).isdisjoint(worker.queues)
    )

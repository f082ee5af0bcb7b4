"""A worker's flags."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WorkerConfig:
    queues: tuple[str, ...] | None = None
    concurrency: int = 8
    # The async jobs that each runner holds on its loop. With None, they count as any other job.
    async_concurrency: int | None = None
    processes: int = 1
    lease: float = 30.0
    grace: float = 25.0
    burst: bool = False
    inline: bool = False
    max_jobs: int | None = None
    # In megabytes.
    max_memory: int | None = None
    verbosity: int = 1

    def serves(self, queue: str) -> bool:
        return self.queues is None or queue in self.queues

    @property
    def async_slots(self) -> int | None:
        return self.async_concurrency and self.async_concurrency * self.processes

    @property
    def db_timeout(self) -> float:
        """How long the database may be silent before we close the connection and open another."""
        return max(self.lease * 2 / 3, 1.3)

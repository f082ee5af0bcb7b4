"""How many jobs to claim beyond the free threads: none, until jobs are measured to be short."""

# Prefetch enough to keep the threads busy for this long, which covers a trip to the database.
HORIZON = 0.1
MAX_PREFETCHED = 1000
LARGEST_CLAIM = 500
# A run time that was measured longer ago says nothing about the next job.
_MEMORY = 1.0


def prefetch_size(threads: int, finished: float, seconds: float) -> int:
    """Decide from how many jobs finished lately, and the seconds that they took together."""
    if finished < 1:
        return 0
    could_run = threads * HORIZON * finished / max(seconds, 1e-9)
    # No more than have finished, so that one quick job does not lead to a claim of a thousand.
    return int(min(could_run, finished, MAX_PREFETCHED))


def claim_size(threads: int, prefetch: int, load: int) -> int:
    """How many jobs to claim now, when the runners have `load` jobs that wait or run."""
    free = threads + prefetch - load
    # With jobs in hand, wait until there is room for a claim that is worth its round trip.
    return min(free, max(LARGEST_CLAIM, threads)) if free >= max(1, prefetch // 3) else 0


def write_delay(prefetch: int) -> float:
    """How long outcomes may gather while the runners have a backlog, before that runs out."""
    return HORIZON / (7 if prefetch < MAX_PREFETCHED else 25)


class Prefetch:
    """Recent run times, which count for less as they age."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._finished = self._seconds = self._at = self._paused_until = 0.0

    def observe(self, seconds: float, jobs: int = 1) -> None:
        self._finished += jobs
        self._seconds += seconds

    def reset(self) -> None:
        self._finished = self._seconds = 0.0

    def pause(self, now: float) -> None:
        """Prefetch nothing for a moment, however short the jobs are."""
        self._paused_until = now + _MEMORY

    def size(self, now: float) -> int:
        kept = max(0.0, 1 - (now - self._at) / _MEMORY)
        self._finished, self._seconds, self._at = self._finished * kept, self._seconds * kept, now
        if now < self._paused_until:
            return 0
        return prefetch_size(self._threads, self._finished, self._seconds)

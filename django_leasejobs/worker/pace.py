"""How many jobs to claim beyond the free threads: none, until jobs are measured to be short."""

# Enough work to keep the threads busy for this long, which covers a trip to the database.
HORIZON = 0.1
MOST_AHEAD = 1000
LARGEST_CLAIM = 500
# What was measured longer ago says nothing about the next job.
_MEMORY = 1.0


def ahead(threads: int, finished: float, seconds: float) -> int:
    """Decide from how many jobs finished lately, and the seconds that they took together."""
    if finished < 1:
        return 0
    could_run = threads * HORIZON * finished / max(seconds, 1e-9)
    # Growing only with what has been seen keeps one quick job from vouching for a thousand.
    return int(min(could_run, finished, MOST_AHEAD))


def linger(ahead: int) -> float:
    """How long outcomes may gather while the runners have a backlog, without it running dry."""
    return HORIZON / (7 if ahead < MOST_AHEAD else 25)


class Pace:
    """Recent run times, fading as they age."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._finished = self._seconds = self._at = self._paused_until = 0.0

    def observe(self, seconds: float) -> None:
        self._finished += 1
        self._seconds += seconds

    def reset(self) -> None:
        self._finished = self._seconds = 0.0

    def pause(self, now: float) -> None:
        """Claim nothing ahead for a moment, however short the jobs are."""
        self._paused_until = now + _MEMORY

    def ahead(self, now: float) -> int:
        kept = max(0.0, 1 - (now - self._at) / _MEMORY)
        self._finished, self._seconds, self._at = self._finished * kept, self._seconds * kept, now
        if now < self._paused_until:
            return 0
        return ahead(self._threads, self._finished, self._seconds)

"""Lending a runner's threads to the jobs on its loop, for their ORM calls and other sync work.

Neither kind of job may starve the other. Async jobs get all threads but one, and only for a moment
while sync jobs wait. When sync jobs have every thread, a spare one works for the async jobs.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue

from django_leasejobs.store.claim import Claim

from .cleanup import ThreadCleaner
from .moving_state import MovingState

# How long a thread works for async jobs while a sync job waits. The spare waits as long to help.
_TURN = 0.05
# A thread that has been with one job for this long is not counted on for sync jobs.
_HELD_AFTER = 0.25

Work = Callable[[], object]


class Guest:
    """One async job's sync work, which is done in order, and on one thread at a time."""

    __slots__ = ("claim", "hosted", "last", "queued", "state", "when_left", "work")

    def __init__(self, claim: Claim) -> None:
        self.claim, self.state = claim, MovingState()
        self.work: SimpleQueue[Work] = SimpleQueue()
        self.queued = self.hosted = False
        # The job's last work, and what to call once its last thread is clean again.
        self.last: Work | None = None
        self.when_left: Work | None = None


class SharedThreads:
    """`invite` makes a thread call `serve`, in turn with the sync jobs. `queued` counts both."""

    def __init__(
        self, size: Callable[[], int], invite: Callable[[], None], queued: Callable[[], int]
    ) -> None:
        self._size, self._invite, self._queued = size, invite, queued
        self._lock = threading.Lock()
        # Jobs that end go first, since a job that does not end when asked costs the runner.
        self._ending: deque[Guest] = deque()
        self._calling: deque[Guest] = deque()
        self._invited = self._serving = 0
        self._hosting_since: dict[ThreadCleaner, float] = {}
        self._spare_may_help = threading.Event()

    def submit(self, guest: Guest, work: Work, when_left: Work | None = None) -> None:
        """From any thread. With `when_left`, this is the job's last work."""
        with self._lock:
            if when_left:
                guest.last, guest.when_left = work, when_left
            guest.work.put(work)
            self._queue(guest)

    def _queue(self, guest: Guest) -> None:
        if not guest.hosted and (guest.last or not guest.queued):
            guest.queued = True
            (self._ending if guest.last else self._calling).append(guest)
            self._ask_for_threads()

    def _ask_for_threads(self) -> None:
        if guests := self.waiting():
            if self._invited < min(guests, max(self._size() - 1, 1) - self._serving):
                self._invited += 1
                self._invite()
            if not self._spare_may_help.is_set():
                self._spare_may_help.set()

    def serve(self, cleaner: ThreadCleaner) -> None:
        """Work for async jobs until none waits, or until it is a sync job's turn."""
        turn_ends = time.monotonic() + _TURN
        with self._lock:
            self._invited, self._serving = self._invited - 1, self._serving + 1
        while cleaner.thread_is_clean and (guest := self._take(self._ending, self._calling)):
            self._hosting_since[cleaner] = time.monotonic()
            self._host(guest, cleaner)
            del self._hosting_since[cleaner]
            if self._queued() > self._invited and time.monotonic() > turn_ends:
                break
        with self._lock:
            self._serving -= 1
            self._ask_for_threads()

    def serve_as_spare(self, cleaner: ThreadCleaner) -> None:
        """Return only when the thread has to be replaced."""
        while cleaner.thread_is_clean:
            self._spare_may_help.wait()
            time.sleep(_TURN)
            while cleaner.thread_is_clean and (guest := self._take_as_spare()):
                self._host(guest, cleaner)
            with self._lock:
                if not (self._ending or self._calling):
                    self._spare_may_help.clear()

    def _take_as_spare(self) -> Guest | None:
        if not self._serving:
            return self._take(self._ending, self._calling)
        # Transactions may hold the others for long. The spare must not be held by one more.
        return self._take(self._ending) if self.held() >= self._serving else None

    def waiting(self) -> int:
        return len(self._calling) + len(self._ending)

    def held(self) -> int:
        """How many of the runner's threads async jobs are holding on to."""
        long_ago = time.monotonic() - _HELD_AFTER
        return sum(since < long_ago for since in self._hosting_since.copy().values())

    def _take(self, *queues: deque[Guest]) -> Guest | None:
        with self._lock:
            for queue in queues:
                while queue:
                    if (guest := queue.popleft()).queued:  # One that ends may be in both.
                        guest.queued, guest.hosted = False, True
                        return guest
        return None

    def _host(self, guest: Guest, cleaner: ThreadCleaner) -> None:
        guest.state.enter(cleaner)
        while True:
            (work := guest.work.get())()
            ended = work is guest.last
            del work  # It may hold a cursor.
            if ended or (guest.work.empty() and not guest.state.needs_its_thread(cleaner)):
                break
        guest.state.leave(cleaner, guest.claim, for_good=ended)
        if ended and (when_left := guest.when_left):
            guest.last = guest.when_left = None
            when_left()
            return
        with self._lock:
            guest.hosted = False
            if not guest.work.empty():
                self._queue(guest)

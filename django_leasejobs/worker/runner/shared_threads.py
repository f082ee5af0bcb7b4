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


class Borrower:
    """One async job's sync work, which is done in order, and on one thread at a time."""

    __slots__ = ("claim", "has_thread", "last", "queued", "state", "when_left", "work")

    def __init__(self, claim: Claim) -> None:
        self.claim, self.state = claim, MovingState()
        self.work: SimpleQueue[Work] = SimpleQueue()
        self.queued = self.has_thread = False
        # The job's last work, and what to call once its last thread is clean again.
        self.last: Work | None = None
        self.when_left: Work | None = None


class SharedThreads:
    """`request_thread` makes a thread call `serve`, in turn with the sync jobs.

    `queued` counts the requests and the sync jobs that wait for a thread.
    """

    def __init__(
        self, size: Callable[[], int], request_thread: Callable[[], None], queued: Callable[[], int]
    ) -> None:
        self._size, self._request_thread, self._queued = size, request_thread, queued
        self._lock = threading.Lock()
        # Jobs that end go first, since a job that does not end when asked costs the runner.
        self._ending: deque[Borrower] = deque()
        self._calling: deque[Borrower] = deque()
        self._requested = self._serving = 0
        self._lent_since: dict[ThreadCleaner, float] = {}
        self._spare_may_help = threading.Event()

    def submit(self, borrower: Borrower, work: Work, when_left: Work | None = None) -> None:
        """From any thread. With `when_left`, this is the job's last work."""
        with self._lock:
            if when_left:
                borrower.last, borrower.when_left = work, when_left
            borrower.work.put(work)
            self._queue(borrower)

    def _queue(self, borrower: Borrower) -> None:
        if not borrower.has_thread and (borrower.last or not borrower.queued):
            borrower.queued = True
            (self._ending if borrower.last else self._calling).append(borrower)
            self._ask_for_threads()

    def _ask_for_threads(self) -> None:
        if borrowers := self.waiting():
            if self._requested < min(borrowers, max(self._size() - 1, 1) - self._serving):
                self._requested += 1
                self._request_thread()
            if not self._spare_may_help.is_set():
                self._spare_may_help.set()

    def serve(self, cleaner: ThreadCleaner) -> None:
        """Work for async jobs until none waits, or until it is a sync job's turn."""
        turn_ends = time.monotonic() + _TURN
        with self._lock:
            self._requested, self._serving = self._requested - 1, self._serving + 1
        while cleaner.thread_is_clean and (borrower := self._take(self._ending, self._calling)):
            self._lent_since[cleaner] = time.monotonic()
            self._work_for(borrower, cleaner)
            del self._lent_since[cleaner]
            if self._queued() > self._requested and time.monotonic() > turn_ends:
                break
        with self._lock:
            self._serving -= 1
            self._ask_for_threads()

    def serve_as_spare(self, cleaner: ThreadCleaner) -> None:
        """Return only when the thread has to be replaced."""
        while cleaner.thread_is_clean:
            self._spare_may_help.wait()
            time.sleep(_TURN)
            while cleaner.thread_is_clean and (borrower := self._take_as_spare()):
                self._work_for(borrower, cleaner)
            with self._lock:
                if not (self._ending or self._calling):
                    self._spare_may_help.clear()

    def _take_as_spare(self) -> Borrower | None:
        if not self._serving:
            return self._take(self._ending, self._calling)
        # Transactions may hold the others for long. The spare must not be held by one more.
        return self._take(self._ending) if self.held() >= self._serving else None

    def waiting(self) -> int:
        return len(self._calling) + len(self._ending)

    def held(self) -> int:
        """How many of the runner's threads async jobs are holding on to."""
        long_ago = time.monotonic() - _HELD_AFTER
        return sum(since < long_ago for since in self._lent_since.copy().values())

    def _take(self, *queues: deque[Borrower]) -> Borrower | None:
        with self._lock:
            for queue in queues:
                while queue:
                    if (borrower := queue.popleft()).queued:  # One that ends may be in both.
                        borrower.queued, borrower.has_thread = False, True
                        return borrower
        return None

    def _work_for(self, borrower: Borrower, cleaner: ThreadCleaner) -> None:
        borrower.state.enter(cleaner)
        while True:
            (work := borrower.work.get())()
            ended = work is borrower.last
            del work  # It may hold a cursor.
            if ended or (borrower.work.empty() and not borrower.state.needs_its_thread(cleaner)):
                break
        borrower.state.leave(cleaner, borrower.claim, for_good=ended)
        if ended and (when_left := borrower.when_left):
            borrower.last = borrower.when_left = None
            when_left()
            return
        with self._lock:
            borrower.has_thread = False
            if not borrower.work.empty():
                self._queue(borrower)

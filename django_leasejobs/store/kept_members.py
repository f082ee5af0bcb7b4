"""A batch and its members are not pruned while a callback or a parent may still read their results.

Kept members stay at the front of the index that pruning reads. Marking them would write each row
again, so a worker instead remembers how far it has read, and seldom goes back to the start.
"""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

_START = datetime(1, 1, 2, tzinfo=UTC)
# On average, a worker reads at most this many kept members again in a second.
_REREAD_RATE = 2000


def _awaits(callback: str) -> str:
    """The callback may yet be enqueued, or its job waits, runs or can be replayed."""
    return f"""CASE WHEN batch.{callback} IS NULL THEN false
        WHEN batch.{callback}_job_id IS NULL THEN batch.closed_at IS NULL
        ELSE {_may_run(f"batch.{callback}_job_id")} END"""


def _may_run(job_id: str) -> str:
    return f"""coalesce((
        SELECT CASE WHEN state = 'dead' THEN (
            SELECT closed_at IS NULL FROM leasejobs_deadletter
            WHERE job_id = reader.id ORDER BY token DESC LIMIT 1) ELSE finished_at IS NULL END
        FROM leasejobs_job AS reader WHERE id = {job_id}), false)"""


# A condition on `batch`. Once it is false it stays false, so it can be read ahead of the deletion.
IS_KEPT = f"""({_awaits("on_finish")} OR {_awaits("on_success")}
    OR CASE WHEN batch.gathered THEN {_may_run("batch.parent_job_id")} ELSE false END)"""


@dataclass
class Bookmark:
    """How far a worker has read through one list of ended jobs, which is ordered by time."""

    after: datetime = _START
    # Whether the last read was full, so that more jobs may follow it.
    has_more: bool = False
    # How many kept members lie behind it, and the monotonic time when it left the start.
    passed: int = 0
    began: float = 0.0

    def rewind_if_cheap(self) -> None:
        """A job behind the bookmark can become prunable, as when its key or its batch lets go."""
        now = time.monotonic()
        if not self.has_more and now - self.began >= self.passed // _REREAD_RATE:
            self.after, self.passed, self.began = _START, 0, now

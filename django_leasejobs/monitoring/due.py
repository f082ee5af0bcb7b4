"""Find and count the jobs that lack only a thread, in whichever state they are stored."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from django_leasejobs.store import due_jobs, reports
from django_leasejobs.store.reports import Head

from .limit_room import LimitRoom

# The search for limits with room reads the oldest jobs, and then the limit keys, a page at a time.
# It ends when it has found a page of keys with room, or has read MAX_KEYS.
PAGE = 500
MAX_KEYS = 10_000
_COUNTED_BY_KEY = 100


class DueJobs(NamedTuple):
    """A queue's due jobs, apart from the ready ones. What is not exact is a lower bound."""

    blocked: int = 0
    # Scheduled jobs whose time has come, by the state to which a worker will promote them.
    to_ready: int = 0
    to_blocked: int = 0
    # Limited jobs, blocked or still scheduled, that their limits have room for.
    with_room: int = 0
    exact_scheduled: bool = True
    exact_with_room: bool = True


def waits_for_thread(oldest: Head, limits: LimitRoom) -> Iterator[tuple[Head, float]]:
    """Yield jobs in the queue and state of `oldest` that no limit holds, each with since when."""
    own = limits.since(limits.room([oldest.limit_key or ""]))
    if any(since <= oldest.due_at for since in own.values()):
        yield oldest, 0.0  # No other job can have waited longer.
        return
    cap = PAGE if oldest.state == "blocked" else MAX_KEYS
    groups = due_jobs.by_limit(oldest.queue, oldest.state, cap)
    yield from ((job, 0.0) for job, _ in groups if job.limit_key is None)
    jobs = {job.limit_key: job for job, _ in groups if job.limit_key}
    if oldest.state == "blocked" and _total(groups) == cap:
        keys, _ = _keys_with_room(oldest.queue, limits)
        if behind := keys - jobs.keys():
            jobs |= {j.limit_key or "": j for j in due_jobs.first_blocked(oldest.queue, behind)}
    for key, since in limits.since(limits.room(jobs)).items():
        yield jobs[key], since


def count_due(queue: str, limits: LimitRoom, cap: int) -> DueJobs:
    """Count among the oldest `cap` jobs of each state, and under the limits behind those."""
    scheduled = due_jobs.by_limit(queue, "scheduled", cap)
    blocked = due_jobs.by_limit(queue, "blocked", cap)
    waiting, unpromoted = _by_key(blocked), _by_key(scheduled)
    exact = _total(blocked) < cap
    if not exact and _admitted(waiting, limits) < cap:
        behind, exact = _count_behind(queue, limits, waiting, cap)
        waiting |= behind
    return DueJobs(
        blocked=_total(blocked),
        to_ready=_total(scheduled) - unpromoted.total(),
        to_blocked=unpromoted.total(),
        with_room=_admitted(waiting + unpromoted, limits),
        exact_scheduled=_total(scheduled) < cap,
        exact_with_room=exact and _total(scheduled) < cap,
    )


def _count_behind(
    queue: str, limits: LimitRoom, seen: Counter[str], cap: int
) -> tuple[Counter[str], bool]:
    """Count the jobs of limits with room for more than were `seen`. Also say if that is exact."""
    keys, complete = _keys_with_room(queue, limits)
    room = {key: free for key, free in limits.room(keys).items() if seen[key] < free}
    if not room:
        return Counter(), complete
    most = min(max(room.values()), max(cap // len(room), _COUNTED_BY_KEY))
    counted = Counter(due_jobs.count_blocked(queue, room, most))
    return counted, complete and all(n < most or n >= room[key] for key, n in counted.items())


def _keys_with_room(queue: str, limits: LimitRoom) -> tuple[set[str], bool]:
    """Limit keys that have blocked jobs and room, and whether these are all of them."""
    found: set[str] = set()
    after = ""
    for _ in range(MAX_KEYS // PAGE):
        page = due_jobs.blocked_keys(queue, after, PAGE)
        found.update(limits.room(page))
        if len(page) < PAGE:
            return found, True
        if len(found) >= PAGE:
            break
        after = page[-1]
    # One handler's many keys must not hide another handler.
    found.update(limits.room([job.limit_key or "" for job in reports.limit_heads(queue)]))
    return found, False


def _admitted(waiting: Mapping[str, int], limits: LimitRoom) -> int:
    return sum(min(room, waiting[key]) for key, room in limits.room(waiting).items())


def _by_key(groups: list[tuple[Head, int]]) -> Counter[str]:
    return Counter({job.limit_key: size for job, size in groups if job.limit_key})


def _total(groups: list[tuple[Head, int]]) -> int:
    return sum(size for _, size in groups)

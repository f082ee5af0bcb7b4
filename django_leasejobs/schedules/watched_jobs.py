"""Choose the few jobs of each schedule that the health check looks at."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from django_leasejobs.db import Database
from django_leasejobs.store import schedules as store

MAX_UNFINISHED = 20


def watch(db: Database, latest: Sequence[tuple[int, datetime, int]]) -> None:
    """Watch each (locked schedule, occurrence, job), and drop older jobs that no longer matter."""
    from django_leasejobs.models.watched_jobs import watched_jobs

    if not latest:
        return
    earlier = watched_jobs().filter(schedule__in=[schedule for schedule, _, _ in latest])
    outcomes: dict[int, dict[int, str]] = defaultdict(dict)
    rows = earlier.with_outcome().values_list("schedule", "id", "outcome")  # type: ignore[misc]
    for schedule, row, outcome in rows:
        outcomes[schedule][row] = outcome
    dropped = [row for each in outcomes.values() for row in each.keys() - _rows_to_keep(each)]
    store.unwatch(db, dropped)
    store.note_latest(db, latest)


def _rows_to_keep(outcomes: dict[int, str]) -> set[int]:
    """After the last settled row, keep the first and last dead jobs, and the next to end."""
    settled = max((row for row, outcome in outcomes.items() if outcome == "settled"), default=0)
    since = sorted(row for row in outcomes if row > settled)
    dead = [row for row in since if outcomes[row] == "dead"]
    unfinished = [row for row in since if outcomes[row] == "unfinished"]
    return {*dead[:1], *dead[-1:], *unfinished[:MAX_UNFINISHED]}

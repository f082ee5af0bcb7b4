"""Which of a schedule's jobs health goes by. They stay few, however many wait or die."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from django_leasejobs.db import Database
from django_leasejobs.store import schedules as store

MOST_UNFINISHED = 20


def watch(db: Database, latest: Sequence[tuple[int, datetime, int]]) -> None:
    """Add each (locked schedule, occurrence, job), and drop the earlier jobs that add nothing."""
    from django_leasejobs.models.watched_jobs import watched_jobs

    if not latest:
        return
    earlier = watched_jobs().filter(schedule__in=[schedule for schedule, _, _ in latest])
    fates: dict[int, dict[int, str]] = defaultdict(dict)
    rows = earlier.with_fate().values_list("schedule", "id", "fate")  # type: ignore[misc]
    for schedule, row, fate in rows:
        fates[schedule][row] = fate
    store.unwatch(db, [row for each in fates.values() for row in each.keys() - telling(each)])
    store.note_latest(db, latest)


def telling(fates: dict[int, str]) -> set[int]:
    """Of the rows since the last settled one: the first and last dead, and those that end next."""
    settled = max((row for row, fate in fates.items() if fate == "settled"), default=0)
    since = sorted(row for row in fates if row > settled)
    dead = [row for row in since if fates[row] == "dead"]
    unfinished = [row for row in since if fates[row] == "unfinished"]
    return {*dead[:1], *dead[-1:], *unfinished[:MOST_UNFINISHED]}

"""The record of what became of each occurrence, kept as spans and bounded for each schedule."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import Max, Min

from django_leasejobs.db import Database
from django_leasejobs.store import schedules as store
from django_leasejobs.store.schedules import Record

from .catch_up import Span
from .timing import Timing

#: A schedule with more records than this keeps the newer half.
MOST_RECORDS = 2000


class Entry(NamedTuple):
    schedule_id: int
    span: Span
    # The job of the span's last occurrence.
    job_id: int | None = None


def taken(db: Database, rows: Sequence[tuple[int, datetime]]) -> dict[int, list[Span]]:
    """For each (schedule, moment), the spans from then on whose occurrences had a job."""
    spans = defaultdict(list)
    for record in store.taken(db, rows):
        spans[record.schedule_id].append(_span(record))
    return spans


def write(db: Database, entries: Sequence[Entry]) -> None:
    """Add to the records of locked schedules. A span that continues the newest one extends it."""
    if not entries:
        return
    ids = list({entry.schedule_id for entry in entries})
    newest = {record.schedule_id: record for record in store.newest_records(db, ids)}
    extended, added = [], []
    for schedule_id, span, job_id in entries:
        before = newest.pop(schedule_id, None)
        if before and (joined := _span(before).joined(span)):
            extended.append(before._replace(last_at=joined.last, size=joined.size, job_id=job_id))
        else:
            added.append(Record(None, schedule_id, span.outcome, *span.timing, *span[2:], job_id))
    if extended:
        store.extend_records(db, extended)
    if added:
        store.add_records(db, added)
        grown = list({record.schedule_id for record in added})
        for schedule_id in store.with_more_records(db, grown, MOST_RECORDS):
            _forget_oldest(db, schedule_id)


def _span(record: Record) -> Span:
    timing = Timing(record.cron, record.every, record.timezone)
    return Span(record.outcome, timing, record.first_at, record.last_at, record.size)


def _forget_oldest(db: Database, schedule_id: int) -> None:
    """Leave one span in their place, in which any occurrence may have had a job."""
    from django_leasejobs.models import Occurrence

    records = Occurrence.objects.using(db.connection.alias).filter(schedule_id=schedule_id)
    edge = records.order_by("-id").values_list("id", flat=True)[MOST_RECORDS // 2]
    old = records.filter(id__lte=edge)
    reach = old.filter(outcome__in=("fired", "backfilled", "forgotten")).aggregate(
        first_at=Min("first_at"), last_at=Max("last_at")
    )
    if reach["first_at"] is not None:
        records.filter(id=edge).update(outcome="forgotten", count=None, job=None, **reach)
        old = old.exclude(id=edge)
    old.delete()

"""The outcome of each occurrence, stored as spans. Each schedule's history has a size limit."""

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
MAX_RECORDS = 2000


class Entry(NamedTuple):
    schedule_id: int
    span: Span
    # The job of the span's last occurrence.
    job_id: int | None = None


def spans_with_jobs(db: Database, rows: Sequence[tuple[int, datetime]]) -> dict[int, list[Span]]:
    """For each (schedule id, start), return the spans from `start` on that had jobs."""
    spans = defaultdict(list)
    for record in store.taken(db, rows):
        spans[record.schedule_id].append(_span(record))
    return spans


def write(db: Database, entries: Sequence[Entry]) -> None:
    """Add spans to the history of locked schedules, extending the newest record if possible."""
    if not entries:
        return
    ids = list({entry.schedule_id for entry in entries})
    newest = {record.schedule_id: record for record in store.newest_records(db, ids)}
    extended, added = [], []
    for schedule_id, span, job_id in entries:
        before = newest.pop(schedule_id, None)
        if before and (merged := _span(before).merge(span)):
            extended.append(before._replace(last_at=merged.last, size=merged.size, job_id=job_id))
        else:
            added.append(_record(schedule_id, span, job_id))
    if extended:
        store.extend_records(db, extended)
    if added:
        store.add_records(db, added)
        grown = list({record.schedule_id for record in added})
        for schedule_id in store.with_more_records(db, grown, MAX_RECORDS):
            _forget_oldest(db, schedule_id)


def _record(schedule_id: int, span: Span, job_id: int | None) -> Record:
    return Record(
        id=None,
        schedule_id=schedule_id,
        outcome=span.outcome,
        **span.timing._asdict(),
        first_at=span.first,
        last_at=span.last,
        size=span.size,
        job_id=job_id,
    )


def _span(record: Record) -> Span:
    timing = Timing(record.cron, record.every, record.timezone)
    return Span(record.outcome, timing, record.first_at, record.last_at, record.size)


def _forget_oldest(db: Database, schedule_id: int) -> None:
    """Replace the older half of the records with one "forgotten" span, which never fires again."""
    from django_leasejobs.models import Occurrence

    records = Occurrence.objects.using(db.connection.alias).filter(schedule_id=schedule_id)
    boundary = records.order_by("-id").values_list("id", flat=True)[MAX_RECORDS // 2]
    old = records.filter(id__lte=boundary)
    bounds = old.filter(outcome__in=("fired", "backfilled", "forgotten")).aggregate(
        first_at=Min("first_at"), last_at=Max("last_at")
    )
    if bounds["first_at"] is not None:
        records.filter(id=boundary).update(outcome="forgotten", count=None, job=None, **bounds)
        old = old.exclude(id=boundary)
    old.delete()

"""Turning occurrences into jobs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from datetime import datetime
from typing import NamedTuple

from django.db import transaction

from django_leasejobs.core import meta, options, registry
from django_leasejobs.core.enqueue import send_enqueued
from django_leasejobs.db import Database
from django_leasejobs.store import insert
from django_leasejobs.store.insert import JobData, JobSettings
from django_leasejobs.store.schedules import Locked
from django_leasejobs.values import payloads
from django_leasejobs.values.text import clean_name

from . import history, validation, watched_jobs
from .catch_up import Span
from .history import Entry

_WITH_JOBS = {"fired", "backfilled", "manual"}


class Call(NamedTuple):
    """A schedule's job, but for its occurrence."""

    schedule_id: int
    schedule: str
    settings: JobSettings
    data: JobData

    @property
    def size(self) -> int:
        return len(self.data.args) + len(self.data.kwargs)


def call_of(db: Database, row: Locked) -> Call:
    """Check a row against this process's code. The project's own `limit_by` may raise anything."""
    handler = validation.keyless(registry.require(row.handler))
    settings = handler.settings
    if row.queue:
        settings = settings._replace(queue=clean_name(row.queue, "queue"))
    if row.priority is not None:
        settings = settings._replace(priority=options.priority(row.priority))
    args = validation.read_args(payloads.decode(row.args))
    kwargs = validation.read_kwargs(payloads.decode(row.kwargs))
    # A query that fails in the project's code must not take the other schedules with it.
    guarded = callable(handler.options.limit_by)
    with transaction.atomic(using=db.connection.alias) if guarded else nullcontext():
        return Call(row.id, row.name, settings, handler.job_data(args, kwargs))


def jobs_in(spans: Sequence[Span]) -> int:
    return sum(span.size or 0 for span in spans if span.outcome in _WITH_JOBS)


def carry_out(db: Database, plans: Sequence[tuple[Call, Sequence[Span]]]) -> None:
    """Insert the jobs of these spans and record them all, in the transaction that has the locks."""
    groups: dict[JobSettings, list[tuple[Call, Span]]] = defaultdict(list)
    for call, spans in plans:
        groups[call.settings] += [(call, span) for span in spans]
    entries, latest = [], {}
    for settings, group in groups.items():
        ids: list[int] = []
        insert.insert_many(settings, (c for pair in group for c in _contents(*pair)), ids)
        # Ids are drawn in the order of the rows, but may be returned in another.
        ids.sort()
        send_enqueued(settings, ids)
        made = 0
        for call, span in group:
            made += (count := jobs_in([span]))
            entries.append(Entry(call.schedule_id, span, ids[made - 1] if count else None))
            if count:
                latest[call.schedule_id] = (call.schedule_id, span.last, ids[made - 1])
    history.write(db, entries)
    watched_jobs.watch(db, list(latest.values()))


def _contents(call: Call, span: Span) -> Iterator[JobData]:
    for moment in _moments(span):
        origin = meta.add(
            None, schedule=call.schedule, occurrence=moment.isoformat(), zone=span.timing.timezone
        )
        yield call.data._replace(meta=origin)


def _moments(span: Span) -> Iterator[datetime]:
    if span.outcome not in _WITH_JOBS:
        return iter(())
    return iter([span.first]) if span.size == 1 else span.timing.between(span.first, span.last)

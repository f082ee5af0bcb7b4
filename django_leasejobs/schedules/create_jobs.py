"""Create the jobs for a schedule's occurrences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from datetime import timezone
from typing import NamedTuple

from django.db import transaction

from django_leasejobs.core import meta, options, registry
from django_leasejobs.core.enqueue import send_enqueued
from django_leasejobs.cron import get_zone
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


class JobTemplate(NamedTuple):
    """What all the jobs of a schedule have in common: everything except the occurrence."""

    schedule_id: int
    schedule: str
    settings: JobSettings
    data: JobData

    @property
    def size(self) -> int:
        return len(self.data.args) + len(self.data.kwargs) + len(self.data.meta or "")


def template_for(db: Database, row: Locked) -> JobTemplate:
    """Build a row's job with this process's code. The project's `limit_by` may raise anything."""
    # A key would make later occurrences count as duplicates.
    handler = registry.require(row.handler).replace(key_function=None)
    if row.meta:
        origin = meta.read(row.meta)
        handler = handler.outside_context(origin).using(
            run_at=None, queue=None, priority=None, expires=origin.get("expires")
        )
    settings = handler.settings
    if row.queue:
        settings = settings._replace(queue=clean_name(row.queue, "queue"))
    if row.priority is not None:
        settings = settings._replace(priority=options.priority(row.priority))
    args = validation.read_args(payloads.decode(row.args))
    kwargs = validation.read_kwargs(payloads.decode(row.kwargs))
    # Use a savepoint, so that a failed query in `limit_by` does not fail the other schedules.
    given = handler.options
    guarded = any(map(callable, (given.limit_by, given.ordered_by, given.fair_by)))
    with transaction.atomic(using=db.connection.alias) if guarded else nullcontext():
        return JobTemplate(row.id, row.name, settings, handler.job_data(args, kwargs, row.meta))


def count_jobs(spans: Sequence[Span]) -> int:
    return sum(span.size or 0 for span in spans if span.outcome in _WITH_JOBS)


def create_and_record(db: Database, plans: Sequence[tuple[JobTemplate, Sequence[Span]]]) -> None:
    """Insert the spans' jobs and record every span. The caller must hold the schedules' locks."""
    groups: dict[JobSettings, list[tuple[JobTemplate, Span]]] = defaultdict(list)
    for template, spans in plans:
        groups[template.settings] += [(template, span) for span in spans]
    entries, latest = [], {}
    for settings, group in groups.items():
        ids: list[int] = []
        firing = [(template, span) for template, span in group if span.outcome in _WITH_JOBS]
        insert.insert_many(settings, (data for pair in firing for data in _job_data(*pair)), ids)
        # Ids are assigned in the order of the rows, but may be returned in another order.
        ids.sort()
        send_enqueued(settings, ids)
        made = 0
        for template, span in group:
            made += (count := count_jobs([span]))
            entries.append(Entry(template.schedule_id, span, ids[made - 1] if count else None))
            if count:
                latest[template.schedule_id] = (template.schedule_id, span.last, ids[made - 1])
    history.write(db, entries)
    watched_jobs.watch(db, list(latest.values()))


def _job_data(template: JobTemplate, span: Span) -> Iterator[JobData]:
    zone = get_zone(span.timing.timezone)
    origin = meta.read(template.data.meta) | meta.Meta(schedule=template.schedule, zone=str(zone))
    if isinstance(zone, timezone):
        origin |= meta.Meta(zone="UTC", offset=zone.utcoffset(None).total_seconds())
    for moment in [span.first] if span.size == 1 else span.timing.between(span.first, span.last):
        origin["occurrence"] = moment.isoformat()
        yield template.data._replace(meta=meta.add(None, **origin))

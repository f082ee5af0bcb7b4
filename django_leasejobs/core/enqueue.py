"""Storing new jobs, and sending `job_enqueued` once they have committed."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from django.db.models import DEFERRED

from django_leasejobs import conf, signals
from django_leasejobs.db import database, from_epoch
from django_leasejobs.store import insert
from django_leasejobs.store.insert import JobData, JobSettings
from django_leasejobs.values import payloads

from . import meta, middleware, observers

# `@job` works before django.setup(), so models are imported only when a job is stored.
if TYPE_CHECKING:
    from django_leasejobs.models import Job


def caller_meta() -> str | None:
    """The `meta` that a job inherits from the code that enqueues it."""
    entries = middleware.capture()
    for observer in observers.active():
        entries |= observer.capture()
    return meta.add(None, **entries) if entries else None


def enqueue_one(settings: JobSettings, data: JobData) -> "Job":
    """Return the new job, or the job that holds its key with `duplicate` set."""
    from django_leasejobs.models import Job

    while isinstance(inserted := insert.insert(settings, data), int):
        if holder := Job.objects.filter(pk=inserted).first():
            holder.duplicate = True
            return holder
    send_enqueued(settings, [inserted.id])
    return _as_model(settings, data, inserted)


def enqueue_many(settings: JobSettings, data: Iterable[JobData]) -> tuple[int, int]:
    """Return how many jobs were new, and how many were duplicates."""
    ids: list[int] | None = [] if signals.job_enqueued.receivers else None
    counts = insert.insert_many(settings, data, ids)
    send_enqueued(settings, ids or [])
    return counts


def send_enqueued(settings: JobSettings, ids: list[int]) -> None:
    """Send `job_enqueued` for each job, when the open transaction commits."""

    def send() -> None:
        for job_id in ids:
            info = signals.JobInfo(job_id, settings.name, settings.queue, 0)
            signals.send(signals.job_enqueued, info)

    if signals.job_enqueued.receivers:
        database().connection.on_commit(send)


def _as_model(settings: JobSettings, data: JobData, inserted: insert.Inserted) -> "Job":
    """The new row, without reading it back. Django fetches any other column on first use."""
    from django_leasejobs.models import Job
    from django_leasejobs.models.fields import aware
    from django_leasejobs.models.key_field import read_key

    known = {
        "id": inserted.id,
        "name": settings.name,
        "queue": settings.queue,
        "state": inserted.state,
        "priority": settings.priority,
        "args": payloads.decode(data.args),
        "kwargs": payloads.decode(data.kwargs),
        "batch_id": settings.batch_id,
        "enqueued_at": aware(from_epoch(inserted.enqueued_at)),
        "run_at": aware(settings.run_at or from_epoch(inserted.run_at)),
        "key": read_key(data.key),
        "scope": data.scope,
        "attempts": 0,
        "failures": 0,
        "leased_by": "",
        **dict.fromkeys(("leased_until", "started_at", "finished_at", "result")),
    }
    values = [known.get(field.attname, DEFERRED) for field in Job._meta.concrete_fields]
    return Job.from_db(conf.alias(), (), values)

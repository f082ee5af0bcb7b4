"""A batch's callbacks. They are stored as plain data, so any worker can enqueue them."""

from dataclasses import asdict
from typing import Any

from django_leasejobs.core import meta
from django_leasejobs.core.batch_counts import BatchCounts
from django_leasejobs.core.enqueue import send_enqueued
from django_leasejobs.core.handlers import Bound, spec_of
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.store import insert
from django_leasejobs.store.insert import JobData, JobSettings
from django_leasejobs.values import payloads


def encode(bound: Bound) -> str:
    settings = spec_of(bound.handler).settings
    if settings.debounce:
        raise InvalidArguments(
            f"{settings.name} has debounce, so a merge with another enqueue would lose the batch. "
            "Use a callback that enqueues it."
        )
    return payloads.encode(settings._asdict() | bound.data._asdict())


def enqueue(stored: dict[str, Any], counts: BatchCounts) -> int:
    """Enqueue a decoded callback. Return the id of its job, or of the job that holds its key."""
    settings = JobSettings(**{name: stored[name] for name in JobSettings._fields if name in stored})
    data = JobData(**{name: stored[name] for name in JobData._fields if name in stored})
    numbers = asdict(counts)
    origin = meta.add(data.meta, batch=numbers.pop("id"), counts=numbers)
    job = insert.insert(settings, data._replace(meta=origin))
    if isinstance(job, int):
        return job
    send_enqueued(settings, [job.id])
    return job.id

"""A callback waits on its batch's row as plain data, so any worker can enqueue it."""

from dataclasses import asdict
from typing import Any

from django_leasejobs.core.handlers import Bound, _announce
from django_leasejobs.store import insert
from django_leasejobs.store.insert import JobData, JobSettings
from django_leasejobs.values import payloads

from .member_counts import BatchCounts

# The arguments were held to MAX_PAYLOAD when they were bound.
_LARGEST = 2**30


def encode(bound: Bound) -> str:
    return payloads.encode(bound.handler._envelope._asdict() | bound.content._asdict(), _LARGEST)


def enqueue(stored: dict[str, Any], counts: BatchCounts) -> int:
    """Enqueue a decoded callback, and return its job's id: the holder's, if its key is taken."""
    envelope = JobSettings(**{name: stored[name] for name in JobSettings._fields if name in stored})
    content = JobData(**{name: stored[name] for name in JobData._fields if name in stored})
    numbers = asdict(counts)
    meta = payloads.decode(content.meta or "{}") | {"batch": numbers.pop("id"), "counts": numbers}
    job = insert.insert(envelope, content._replace(meta=payloads.encode(meta, _LARGEST)))
    if isinstance(job, int):
        return job
    _announce(envelope, [job.id])
    return job.id

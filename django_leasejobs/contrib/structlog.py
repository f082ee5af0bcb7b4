"""structlog: a job's lines have the context of the request that enqueued it, and name the job."""

from collections.abc import Iterator
from contextlib import contextmanager

from structlog.contextvars import bind_contextvars, clear_contextvars, get_contextvars

from django_leasejobs.core.current_job import CurrentJob
from django_leasejobs.values import payloads
from django_leasejobs.values.text import one_line

__all__ = ["StructlogMiddleware"]

# In bytes. A log's context must never make an enqueue fail, so anything larger is cut.
_LARGEST_VALUE, _LARGEST_CONTEXT = 1024, 8 * 1024
_OWN_KEYS = {"job_id", "job_name", "job_attempt"}


class StructlogMiddleware:
    def capture(self) -> dict[str, object] | None:
        context = get_contextvars()
        if context.keys() >= _OWN_KEYS:
            context["parent_job_id"] = context["job_id"]
            context = {name: value for name, value in context.items() if name not in _OWN_KEYS}
        captured: dict[str, object] = {}
        size = 0
        for name, value in context.items():
            entry = {one_line(name): _storable(value)}
            size += len(payloads.encode(entry).encode())
            if size <= _LARGEST_CONTEXT:
                captured |= entry
        return captured or None

    @contextmanager
    def around(self, job: CurrentJob, captured: dict[str, object] | None) -> Iterator[None]:
        # Each attempt has a `contextvars` context of its own, so nothing needs to be put back.
        clear_contextvars()
        bind_contextvars(**captured or {})
        bind_contextvars(job_id=job.id, job_name=job.name, job_attempt=job.attempt)
        yield


def _storable(value: object) -> object:
    try:
        payloads.encode(value, _LARGEST_VALUE)
    except payloads.Unstorable:
        return one_line(str(value), _LARGEST_VALUE // 4)
    return value

"""A job's transaction. sentry-sdk 3 streams spans, and 2 does so only if it is told to."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import sentry_sdk

from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.store.outcomes import Failed

_OP, _ORIGIN = "queue.process", "auto.queue.leasejobs"
_IS_VERSION_2 = sentry_sdk.VERSION.startswith("2.")


@contextmanager
def transaction(job: RunningJob) -> Iterator[None]:
    """The attempt starts a trace of its own, since it may come days after the request."""
    claim = job.claim
    data = {
        "messaging.system": "leasejobs",
        "messaging.destination.name": claim.queue,
        "messaging.message.id": str(claim.id),
        "messaging.message.retry.count": claim.attempt - 1,
        "messaging.message.receive.latency": round(claim.waited * 1000),
    }
    if traces := _streaming():
        data |= {"sentry.op": _OP, "sentry.origin": _ORIGIN, "sentry.segment.name.source": "task"}
        with traces.start_span(name=claim.name, attributes=data, parent_span=None) as span:
            yield
            span.status = "error" if isinstance(job.outcome, Failed) else "ok"
        return
    with sentry_sdk.start_transaction(name=claim.name, op=_OP, source="task") as span:
        for name, value in data.items():
            span.set_data(name, value)
        yield
        span.set_status("internal_error" if isinstance(job.outcome, Failed) else "ok")


@contextmanager
def unsampled() -> Iterator[None]:
    """A streamed span with no parent is sent as a trace, so give such spans an unsampled parent.

    A thread that starts in here inherits that parent.
    """
    with sentry_sdk.new_scope() as scope:
        if traces := _streaming():
            (traces.NoOpStreamedSpan if _IS_VERSION_2 else traces.NoOpSpan)(scope=scope)
        yield


def _streaming() -> Any:
    """The module that starts streamed spans, or None if the client sends whole transactions."""
    options = sentry_sdk.get_client().options
    experiments = options.get("_experiments") or {}
    lifecycle = options.get("trace_lifecycle") or experiments.get("trace_lifecycle")
    return None if _IS_VERSION_2 and lifecycle != "stream" else import_module("sentry_sdk.traces")

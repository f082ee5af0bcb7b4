"""OpenTelemetry: a span for each attempt, linked to the span that enqueued the job.

Nothing is imported or stored unless the project itself has imported OpenTelemetry.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from django_leasejobs.exceptions import Snooze

from . import meta
from .groups import deciding_error
from .running_job import RunningJob

if TYPE_CHECKING:
    from opentelemetry.trace import Link

_API = "opentelemetry.trace"


def is_on() -> bool:
    """Whether this process has a tracer provider."""
    if _API not in sys.modules:
        return False
    from opentelemetry import trace

    inert = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
    return not isinstance(trace.get_tracer_provider(), inert)


def trace_context() -> dict[str, str] | None:
    """The current span as W3C trace context. Baggage is left out: it may hold users' data."""
    if _API not in sys.modules:
        return None
    from opentelemetry import trace

    if not trace.get_current_span().get_span_context().is_valid:
        return None
    headers: dict[str, str] = {}
    _propagator().inject(headers)
    return headers


@contextmanager
def span(job: RunningJob) -> Iterator[None]:
    """The attempt as the root of a trace of its own, since it may come days after the request."""
    from opentelemetry import trace
    from opentelemetry.context import Context

    with trace.get_tracer("django_leasejobs").start_as_current_span(
        job.claim.name,
        context=Context(),
        kind=trace.SpanKind.CONSUMER,
        links=_links(job),
        attributes={
            "messaging.system": "leasejobs",
            "messaging.operation.type": "process",
            "messaging.destination.name": job.claim.queue,
            "messaging.message.id": str(job.claim.id),
            "leasejobs.handler": job.claim.name,
            "leasejobs.attempt": job.claim.attempt,
        },
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        try:
            yield
        except BaseException as error:
            if isinstance(deciding_error(error), Snooze):
                current.set_attribute("leasejobs.snoozed", True)
            elif job.stop_reason in ("cancel", "lost"):
                current.set_attribute("leasejobs.stopped", job.stop_reason)
            else:
                _record(current, error)
            raise


def _record(current: Any, error: BaseException) -> None:
    from opentelemetry.trace import StatusCode

    kind = type(deciding_error(error)).__qualname__
    current.set_attribute("error.type", kind)
    current.set_status(StatusCode.ERROR, kind)
    # The exception's __str__ may raise, and that error must not replace the handler's.
    with suppress(Exception):
        current.record_exception(error)


def _links(job: RunningJob) -> list["Link"]:
    from opentelemetry import trace
    from opentelemetry.context import Context

    with suppress(ValueError, TypeError, AttributeError, LookupError):  # Then it has no link.
        origin = _propagator().extract(meta.read(job.claim.meta)["trace"], Context())
        if (context := trace.get_current_span(origin).get_span_context()).is_valid:
            return [trace.Link(context)]
    return []


def _propagator() -> Any:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()

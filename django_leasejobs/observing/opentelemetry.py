"""OpenTelemetry: a span for each attempt, linked to the span that enqueued the job."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from django_leasejobs.core import meta
from django_leasejobs.core.groups import deciding_error
from django_leasejobs.core.observers import FLUSH_WITHIN, Observer
from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.exceptions import Snooze

if TYPE_CHECKING:
    from opentelemetry.trace import Link, Span


class OpenTelemetryObserver(Observer):
    library = "opentelemetry.trace"

    def is_on(self) -> bool:
        """Whether there is a global tracer provider, or a current span from another provider."""
        if (trace := sys.modules.get(self.library)) is None:
            return False
        try:
            inert = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
            has_provider = not isinstance(trace.get_tracer_provider(), inert)
            return has_provider or trace.get_current_span().get_span_context().is_valid
        except AttributeError:  # Another thread is still importing it.
            return False

    def capture(self) -> meta.Meta:
        """The current span as W3C trace context. Baggage is left out: it may hold users' data."""
        headers: dict[str, str] = {}
        _propagator().inject(headers)
        return {"trace": headers} if headers else {}

    @contextmanager
    def around(self, job: RunningJob) -> Iterator[None]:
        """The attempt starts a trace of its own, since it may come days after the request."""
        from opentelemetry import trace
        from opentelemetry.context import Context

        with trace.get_tracer("django_leasejobs").start_as_current_span(
            job.claim.name,
            context=Context(),
            kind=trace.SpanKind.CONSUMER,
            links=_links(job),
            attributes={
                "messaging.system": "leasejobs",
                "messaging.operation.name": "process",
                "messaging.operation.type": "process",
                "messaging.destination.name": job.claim.queue,
                "messaging.message.id": str(job.claim.id),
                "leasejobs.handler": job.claim.name,
                "leasejobs.attempt": job.claim.attempt,
            },
        ) as span:
            yield
            if job.error is not None:
                _record(span, job, job.error)

    def flush(self) -> None:
        from opentelemetry import trace

        # Only the SDK's provider has it.
        if force_flush := getattr(trace.get_tracer_provider(), "force_flush", None):
            force_flush(int(FLUSH_WITHIN * 1000))


def _record(span: "Span", job: RunningJob, error: BaseException) -> None:
    from opentelemetry.trace import StatusCode

    if isinstance(leaf := deciding_error(error, job.options), Snooze):
        span.set_attribute("leasejobs.snoozed", True)
    elif job.stop_reason in ("cancel", "lost"):
        span.set_attribute("leasejobs.stopped", job.stop_reason)
    else:
        span.set_attribute("error.type", type(leaf).__qualname__)
        span.set_status(StatusCode.ERROR, type(leaf).__qualname__)
        with suppress(Exception):  # The exception's __str__ may raise.
            span.record_exception(error)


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

"""A project's receivers and tracer. Only a worker that is told to imports them."""

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter

from django_leasejobs import signals
from tests.support.events import emit


def _listen(name):
    def tell(job, signal, sender, **details):
        details = {key: repr(value) for key, value in details.items()}
        emit(name, id=job.id, handler=job.name, queue=job.queue, attempt=job.attempt, **details)

    def fail(**unused):
        raise RuntimeError("a broken receiver")

    for receiver in (fail, tell):
        getattr(signals, name).connect(receiver, weak=False)


for _name in ("job_started", "job_succeeded", "job_failed", "job_dead_lettered", "lease_lost"):
    _listen(_name)


class _Exporter(SpanExporter):
    def export(self, spans):
        for span in spans:
            emit(
                "span",
                title=span.name,
                root=span.parent is None,
                links=[[link.context.trace_id, link.context.span_id] for link in span.links],
                status=span.status.status_code.name,
                exceptions=[event.attributes["exception.type"] for event in span.events],
                **span.attributes,
            )


_provider = TracerProvider()
_provider.add_span_processor(BatchSpanProcessor(_Exporter()))
trace.set_tracer_provider(_provider)

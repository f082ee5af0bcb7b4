"""The snapshot and the totals as Prometheus metrics. Every web process gives the same values."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import TYPE_CHECKING

from django_leasejobs.models import Total
from django_leasejobs.models.totals import BUCKETS
from django_leasejobs.values.states import QUEUED

from .demand import free_slots
from .health_report import CHECKS
from .snapshot_types import QueueStatus, Snapshot
from .take_snapshot import snapshot

if TYPE_CHECKING:
    from prometheus_client import Metric

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

MAX_QUEUES = 200
MAX_SCHEDULES = 500
MAX_HANDLERS = 500
# The label for handlers beyond the limit. It cannot clash: real names have no spaces.
OTHERS = "all others"

_QUEUE_GAUGES: list[tuple[str, str, Callable[[QueueStatus], float | None]]] = [
    ("oldest_job_age_seconds", "How long the oldest due job has waited.", lambda q: q.age or 0),
    ("due_jobs", "Jobs that lack only a thread, in any state.", lambda q: q.due.value),
    ("max_age_seconds", "The queue's MAX_AGE.", lambda q: q.max_age),
    ("workers", "Live workers that serve the queue.", lambda q: q.workers),
    ("paused", "1 while the queue is paused.", lambda q: q.paused),
    ("dead_letters", "Open dead letters.", lambda q: q.dead.value),
]
_COUNTERS = {
    "done": ("jobs_done", "Jobs that ended done."),
    "failed": ("jobs_failed", "Attempts that failed and counted against max_attempts."),
    "dead": ("jobs_dead_lettered", "Jobs that were dead-lettered."),
    "expired": ("leases_expired", "Leases that ran out and were taken over."),
    "lost": ("leases_lost", "Leases that their worker found it had lost."),
}
_HISTOGRAMS = {
    "run": "How long attempts ran.",
    "wait": "How long jobs waited between being due and being claimed.",
}

_Totals = dict[tuple[str, str], defaultdict[str, float]]


def render() -> bytes:
    from prometheus_client import CollectorRegistry, generate_latest
    from prometheus_client.registry import Collector

    class Everything(Collector):
        def collect(self) -> Iterator["Metric"]:
            state, totals = snapshot(), _totals()
            yield from _of_system(state)
            yield from _of_queues(state)
            yield from _of_schedules(state)
            yield from _of_handlers(totals)

    registry = CollectorRegistry()
    registry.register(Everything())
    return generate_latest(registry)


def _gauge(name: str, text: str, labels: str, rows: Iterable[tuple[str | float, ...]]) -> "Metric":
    """Build a gauge. Each row holds the values of `labels`, followed by the number."""
    from prometheus_client.core import GaugeMetricFamily

    family = GaugeMetricFamily(f"leasejobs_{name}", text, labels=labels.split())
    for *values, number in rows:
        family.add_metric(list(map(str, values)), float(number))
    return family


def _of_system(state: Snapshot) -> Iterator["Metric"]:
    failing = [(check, check in state.health.failing) for check in CHECKS]
    yield _gauge("check_failing", "1 while a health check fails.", "check", failing)
    yield _gauge("workers", "Live workers.", "", [(len(state.live_workers),)])
    threads = sum(worker.threads for worker in state.live_workers)
    yield _gauge("threads", "Job threads of the live workers.", "", [(threads,)])
    slots = sum(worker.async_slots or 0 for worker in state.live_workers)
    yield _gauge("async_slots", "Async slots of the live workers.", "", [(slots,)])
    text = "How many more jobs the live workers could start now."
    yield _gauge("free_slots", text, "", [(free_slots(state),)])
    text = "Lines in which jobs wait behind a dead letter, counted up to 100."
    yield _gauge("held_lines", text, "", [(len(state.health.held_lines),)])
    text = "1 while an old transaction or a replication slot holds up vacuum."
    yield _gauge("vacuum_held_up", text, "", [(state.old_transaction is not None,)])


def _of_queues(state: Snapshot) -> Iterator["Metric"]:
    # The snapshot lists the oldest queue first, so the limit drops the least urgent queues.
    queues = sorted(state.queues, key=lambda queue: queue.healthy)[:MAX_QUEUES]
    for name, text, read in _QUEUE_GAUGES:
        rows = [(queue.name, number) for queue in queues if (number := read(queue)) is not None]
        yield _gauge(f"queue_{name}", text, "queue", rows)
    free = [(queue.name, free_slots(state, [queue.name])) for queue in queues]
    yield _gauge("queue_free_slots", "Free slots of the workers that serve it.", "queue", free)
    depths = []
    for queue in queues:
        depths += [(queue.name, waiting, getattr(queue, waiting).value) for waiting in QUEUED]
        depths.append((queue.name, "waiting", queue.waiting.value))
        depths.append((queue.name, "leased", queue.running + queue.expired))
    yield _gauge("queue_jobs", "Jobs by state, estimated above 10,000.", "queue state", depths)


def _of_schedules(state: Snapshot) -> Iterator["Metric"]:
    latest = sorted(state.schedules, key=lambda s: (not s.overdue, -s.lateness, s.id))
    latest = latest[:MAX_SCHEDULES]
    text = "How long ago an occurrence was due that is not fired, or since which jobs die."
    lateness = [(s.name, s.lateness) for s in latest]
    yield _gauge("schedule_lateness_seconds", text, "schedule", lateness)
    limits = [(s.name, s.late_after) for s in latest]
    yield _gauge("schedule_late_after_seconds", "The schedule's late_after.", "schedule", limits)


def _totals() -> _Totals:
    """The all-time totals. The first handlers seen keep their labels, so no series disappears."""
    totals: _Totals = {}
    rows = Total.objects.filter(span=Total.Span.EVER).order_by("id")
    for queue, name, measure, value in rows.values_list("queue", "name", "measure", "value"):
        own = (queue, name) in totals or len(totals) < MAX_HANDLERS
        labels = (queue, name) if own else (OTHERS, OTHERS)
        totals.setdefault(labels, defaultdict(float))[measure] += value
    return totals


def _of_handlers(totals: _Totals) -> Iterator["Metric"]:
    from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
    from prometheus_client.utils import floatToGoString

    labels = ["queue", "handler"]
    for measure, (name, text) in _COUNTERS.items():
        counter = CounterMetricFamily(f"leasejobs_{name}", text, labels=labels)
        for values, measures in totals.items():
            counter.add_metric(values, measures[measure])
        yield counter
    bounds = [floatToGoString(bound) for bound in BUCKETS]  # type: ignore[no-untyped-call]
    for kind, text in _HISTOGRAMS.items():
        histogram = HistogramMetricFamily(f"leasejobs_job_{kind}_seconds", text, labels=labels)
        for values, measures in totals.items():
            counts = accumulate(measures[f"{kind}_le_{bound:g}"] for bound in BUCKETS)
            buckets = list(zip(bounds, counts, strict=True))
            histogram.add_metric(values, buckets, measures[f"{kind}_sum"])
        yield histogram

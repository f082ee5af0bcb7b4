"""Charts and percentiles, from the totals that workers write."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from django_leasejobs.core import registry
from django_leasejobs.db import from_epoch
from django_leasejobs.models import Total
from django_leasejobs.models.totals import BUCKETS
from django_leasejobs.values.durations import describe

NEAR_TIMEOUT = 0.8
_SPANS = {"minute": (60, 60), "hour": (3600, 24)}
_COUNTS = ("done", "failed", "dead")


class Bar(NamedTuple):
    x: int
    # Out of 100, and at least 3 unless the value is 0.
    height: int
    label: str


class Chart(NamedTuple):
    measure: str
    title: str
    headline: str
    peak: str
    width: int
    bars: list[Bar]


def _totals(span: str, now: datetime, queue: str | None) -> tuple[list[datetime], QuerySet[Total]]:
    step, count = _SPANS[span]
    first = from_epoch(now.timestamp() // step * step - step * (count - 1))
    rows = Total.objects.filter(span=span, start__gte=first)
    starts = [first + timedelta(seconds=step * n) for n in range(count)]
    return starts, rows.filter(queue=queue) if queue else rows


def charts(span: str, now: datetime, queue: str | None) -> list[Chart]:
    """Done, failed, dead and the mean wait: for an hour by the minute, or a day by the hour."""
    starts, rows = _totals(span, now, queue)
    series: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(starts))
    wanted = rows.filter(measure__in=(*_COUNTS, "wait_sum", "wait_count"))
    for start, measure, value in wanted.values_list("start", "measure").annotate(Sum("value")):
        place = int((start - starts[0]).total_seconds() // _SPANS[span][0])
        series[measure][min(place, len(starts) - 1)] += value
    zone = timezone.get_current_timezone()
    times = [f"{start.astimezone(zone):%H:%M}" for start in starts]
    found = [
        _chart(measure, title, times, series[measure], sum(series[measure]), "{:,.0f}".format)
        for measure, title in zip(_COUNTS, (_("done"), _("failed"), _("dead")), strict=True)
    ]
    sums, counts = series["wait_sum"], series["wait_count"]
    means = [total / (count or 1) for total, count in zip(sums, counts, strict=True)]
    mean = sum(sums) / (sum(counts) or 1)
    return [*found, _chart("wait", _("mean wait"), times, means, mean, describe)]


def _chart(
    measure: str,
    title: str,
    times: Sequence[str],
    values: Sequence[float],
    headline: float,
    write: Callable[[float], str],
) -> Chart:
    peak = max(values)
    bars = [
        Bar(x * 10 + 1, max(round(100 * value / peak), 3), f"{time}  {write(value)}")
        for x, (time, value) in enumerate(zip(times, values, strict=True))
        if value > 0
    ]
    return Chart(
        measure, title, write(headline), write(peak) if peak else "", len(times) * 10, bars
    )


def percentile(buckets: Mapping[float, float], share: float) -> float | None:
    """An estimate from counts by upper bound, as if times were even within each bucket."""
    rank, below = share * sum(buckets.values()), 0.0
    for bound, count in sorted(buckets.items()):
        if count > 0 and below + count >= rank:
            lower = max((other for other in BUCKETS if other < bound), default=0.0)
            return lower if math.isinf(bound) else lower + (bound - lower) * (rank - below) / count
        below += count
    return None


def cautions(p99: float, timeout: float | None, grace: float | None) -> list[str]:
    found = []
    if timeout is not None and p99 >= NEAR_TIMEOUT * timeout:
        found.append(_("Near its timeout of %(time)s.") % {"time": describe(timeout)})
    if grace is not None and p99 > grace:
        text = _("Outlasts the shutdown grace of %(time)s, so a deploy can interrupt it.")
        found.append(text % {"time": describe(grace)})
    return found


@dataclass
class HandlerTimes:
    name: str
    counts: Mapping[str, float]
    percentiles: list[float | None]
    cautions: list[str]


def handler_times(now: datetime, queue: str | None, workers: Sequence[Any]) -> list[HandlerTimes]:
    """The last day by handler: those with a caution first, then those that took the most time."""
    rows = _totals("hour", now, queue)[1].exclude(measure__startswith="wait")
    measures: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    queues: dict[str, set[str]] = defaultdict(set)
    for name, where, measure, value in rows.values_list("name", "queue", "measure").annotate(
        Sum("value")
    ):
        measures[name][measure] += value
        queues[name].add(where)
    found = []
    for name, counts in measures.items():
        buckets = {float(m[7:]): n for m, n in counts.items() if m.startswith("run_le_")}
        estimates = (percentile(buckets, share) for share in (0.5, 0.95, 0.99))
        # No run took longer than all together, which matters where there are few.
        times = [time and min(time, counts["run_sum"]) for time in estimates]
        handler = registry.find_quietly(name)
        graces = [w.grace for w in workers if w.queues is None or queues[name] & {*w.queues}]
        timeout = handler.options.timeout if handler else None
        warned = cautions(times[-1] or 0, timeout, min(graces, default=None))
        found.append(HandlerTimes(name, counts, times, warned))
    return sorted(found, key=lambda row: (not row.cautions, -row.counts["run_sum"], row.name))

"""The overview's bar charts, from the totals that workers write."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from django_leasejobs.db import from_epoch
from django_leasejobs.models import Total
from django_leasejobs.values.durations import describe

_BAR_SECONDS = {"minute": 60, "hour": 3600}
_BAR_COUNTS = {"minute": 60, "hour": 24}
_COUNTS = ("done", "failed", "dead")


class Bar(NamedTuple):
    x: int
    height: int  # Out of 100. At least 3, so that a small value is visible.
    label: str


class Chart(NamedTuple):
    measure: str
    title: str
    headline: str
    peak: str
    width: int
    bars: list[Bar]


def _bar_starts(span: str, now: datetime) -> list[datetime]:
    step, count = _BAR_SECONDS[span], _BAR_COUNTS[span]
    first = from_epoch(now.timestamp() // step * step - step * (count - 1))
    return [first + timedelta(seconds=step * n) for n in range(count)]


def recent_totals(span: str, now: datetime, queue: str | None) -> QuerySet[Total]:
    """The last hour's totals by the minute, or the last day's by the hour."""
    rows = Total.objects.filter(span=span, start__gte=min(_bar_starts(span, now)))
    return rows.filter(queue=queue) if queue else rows


def charts(span: str, now: datetime, queue: str | None) -> list[Chart]:
    """Chart done, failed, dead and the mean wait. `span` is one bar: "minute" or "hour"."""
    starts, rows = _bar_starts(span, now), recent_totals(span, now, queue)
    series: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(starts))
    wanted = rows.filter(measure__in=(*_COUNTS, "wait_sum", "wait_count"))
    for start, measure, value in wanted.values_list("start", "measure").annotate(Sum("value")):
        place = int((start - starts[0]).total_seconds() // _BAR_SECONDS[span])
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
    wait = _chart("wait", _("mean wait"), times, means, mean, describe)
    return [*found, wait if any(counts) else wait._replace(headline="\N{EN DASH}")]


def _chart(
    measure: str,
    title: str,
    times: Sequence[str],
    values: Sequence[float],
    headline: float,
    format_value: Callable[[float], str],
) -> Chart:
    peak = max(values)
    bars = [
        Bar(x * 10 + 1, max(round(100 * value / peak), 3), f"{time}  {format_value(value)}")
        for x, (time, value) in enumerate(zip(times, values, strict=True))
        if value > 0
    ]
    top = format_value(peak) if peak else ""
    return Chart(measure, title, format_value(headline), top, len(times) * 10, bars)

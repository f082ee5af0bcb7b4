"""How long each handler runs: the overview's percentiles, and its cautions about them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Sum
from django.utils.translation import gettext as _

from django_leasejobs.core import registry
from django_leasejobs.models.totals import BUCKETS
from django_leasejobs.values.durations import exactly

from .charts import recent_totals

NEAR_TIMEOUT = 0.8


class Histogram(NamedTuple):
    """Run times as {upper bound: count}, and their sum."""

    buckets: Mapping[float, float]
    total: float

    def percentile(self, share: float) -> float | None:
        """An estimate. Within a bucket the runs are spread evenly, as far as their sum allows."""
        if (found := self._bucket_at(share)) is None:
            return None
        (bound, place), fill = found, self._fill()
        lower = _lower(bound)
        if math.isinf(bound):
            return lower
        start, end = max(2 * fill - 1, 0), min(2 * fill, 1)
        return lower + (bound - lower) * (start + (end - start) * place)

    def at_least(self, share: float) -> float:
        """A time that a run in this percentile's bucket has certainly reached."""
        if (found := self._bucket_at(share)) is None:
            return 0.0
        bound, _place = found
        others = sum(other * n for other, n in self.buckets.items() if other != bound and n)
        return max(_lower(bound), (self.total - others) / self.buckets[bound])

    def _bucket_at(self, share: float) -> tuple[float, float] | None:
        """The bucket's upper bound, and how far into its runs the percentile lies."""
        rank, below = share * sum(self.buckets.values()), 0.0
        for bound, count in sorted(self.buckets.items()):
            if count > 0 and below + count >= rank:
                return bound, (rank - below) / count
            below += count
        return None

    def _fill(self) -> float:
        """Where the average run lies in its bucket, from 0 to 1."""
        least = sum(_lower(bound) * count for bound, count in self.buckets.items())
        most = sum(bound * count for bound, count in self.buckets.items() if count)
        return 0.5 if math.isinf(most) else min(max((self.total - least) / (most - least), 0), 1)


def _lower(bound: float) -> float:
    return max((other for other in BUCKETS if other < bound), default=0.0)


def cautions(runs: Histogram, timeout: float | None, grace: float | None) -> list[str]:
    """Buckets are wide, so a caution that rests only on the estimate says "may"."""
    certain, estimate = runs.at_least(0.99), runs.percentile(0.99) or 0
    found = []
    if timeout is not None and max(certain, estimate) >= (near := NEAR_TIMEOUT * timeout):
        text = (
            _("Near its timeout of %(time)s.")
            if certain >= near
            else _("May be near its timeout of %(time)s.")
        )
        found.append(text % {"time": exactly(timeout)})
    if grace is not None and max(certain, estimate) > grace:
        text = (
            _("Outlasts the shutdown grace of %(time)s, so a deploy can interrupt it.")
            if certain >= grace
            else _("May outlast the shutdown grace of %(time)s, so a deploy may interrupt it.")
        )
        found.append(text % {"time": exactly(grace)})
    return found


class HandlerTimes(NamedTuple):
    name: str
    counts: Mapping[str, float]
    percentiles: list[float | None]
    cautions: list[str]


def handler_times(now: datetime, queue: str | None, workers: Sequence[Any]) -> list[HandlerTimes]:
    """Each handler's last day. Handlers with a caution come first, then the busiest."""
    rows = recent_totals("hour", now, queue).exclude(measure__startswith="wait")
    measures: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    queues: dict[str, set[str]] = defaultdict(set)
    sums = rows.values_list("name", "queue", "measure").annotate(Sum("value"))
    for name, queue_name, measure, value in sums:
        measures[name][measure] += value
        queues[name].add(queue_name)
    found = []
    for name, counts in measures.items():
        buckets = {
            float(measure.removeprefix("run_le_")): count
            for measure, count in counts.items()
            if measure.startswith("run_le_")
        }
        runs = Histogram(buckets, counts["run_sum"])
        estimates = map(runs.percentile, (0.5, 0.95, 0.99))
        # With few runs an estimate can exceed the sum of all runs, which no run can.
        times = [time and min(time, runs.total) for time in estimates]
        handler = registry.find_quietly(name)
        graces = [w.grace for w in workers if w.queues is None or queues[name] & {*w.queues}]
        timeout = handler.options.timeout if handler else None
        warned = cautions(runs, timeout, min(graces, default=None))
        found.append(HandlerTimes(name, counts, times, warned))
    return sorted(found, key=lambda row: (not row.cautions, -row.counts["run_sum"], row.name))

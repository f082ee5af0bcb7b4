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
from django_leasejobs.values.durations import describe

from .charts import recent_totals

NEAR_TIMEOUT = 0.8


def percentile(buckets: Mapping[float, float], share: float) -> float | None:
    """Estimate from a histogram of {upper bound: count}, assuming an even spread in a bucket."""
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


class HandlerTimes(NamedTuple):
    name: str
    counts: Mapping[str, float]
    percentiles: list[float | None]
    cautions: list[str]


def handler_times(now: datetime, queue: str | None, workers: Sequence[Any]) -> list[HandlerTimes]:
    """Each handler's last day. Handlers with a caution come first, then the busiest."""
    rows = recent_totals("hour", now, queue)[1].exclude(measure__startswith="wait")
    measures: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    queues: dict[str, set[str]] = defaultdict(set)
    sums = rows.values_list("name", "queue", "measure").annotate(Sum("value"))
    for name, queue_name, measure, value in sums:
        measures[name][measure] += value
        queues[name].add(queue_name)
    found = []
    for name, counts in measures.items():
        buckets = {float(m[7:]): n for m, n in counts.items() if m.startswith("run_le_")}
        estimates = (percentile(buckets, share) for share in (0.5, 0.95, 0.99))
        # With few runs an estimate can exceed the sum of all runs, which no run can.
        times = [time and min(time, counts["run_sum"]) for time in estimates]
        handler = registry.find_quietly(name)
        graces = [w.grace for w in workers if w.queues is None or queues[name] & {*w.queues}]
        timeout = handler.options.timeout if handler else None
        warned = cautions(times[-1] or 0, timeout, min(graces, default=None))
        found.append(HandlerTimes(name, counts, times, warned))
    return sorted(found, key=lambda row: (not row.cautions, -row.counts["run_sum"], row.name))

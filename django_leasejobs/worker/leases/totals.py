"""Counting outcomes in memory, and adding them to the totals every few seconds."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from django.db import Error

from django_leasejobs.db.errors import is_refusal
from django_leasejobs.models.totals import BUCKETS
from django_leasejobs.store import workers
from django_leasejobs.store.claim import Claim
from django_leasejobs.store.outcomes import Released, Unsuccessful

_Row = tuple[str, str, str, str, float]


class Totals:
    def __init__(self, worker: str) -> None:
        self._worker = worker
        self._counts: Counter[tuple[str, str, str]] = Counter()
        # Attempts that count too: the seconds that each ran, and then those that it waited.
        self._times: defaultdict[tuple[str, str, str], list[float]] = defaultdict(list)
        self._number = 0
        self._unsent: list[_Row] = []

    def add(self, claim: Claim, measure: str) -> None:
        self._counts[claim.queue, claim.name, measure] += 1

    def add_run(self, claim: Claim, measure: str, seconds: float) -> None:
        self._times[claim.queue, claim.name, measure] += seconds, claim.waited

    def add_runs(self, done: Iterable[Claim], seconds: Iterable[float]) -> None:
        times = self._times
        for claim, took in zip(done, seconds, strict=True):
            times[claim.queue, claim.name, "done"] += took, claim.waited

    def add_outcome(self, claim: Claim, state: str, outcome: Unsuccessful, seconds: float) -> None:
        """Count an outcome that has left the job in `state`."""
        if state == "done":  # The job's own transaction had committed before its runner died.
            self.add_run(claim, "done", seconds)
        elif not isinstance(outcome, Released):
            if outcome.counted and seconds:
                self.add_run(claim, "failed", seconds)
            elif outcome.counted:
                self.add(claim, "failed")
            if state == "dead":
                self.add(claim, "dead")

    def write(self) -> None:
        """After an error the same rows go again under the same number, so none counts twice."""
        while self._unsent or self._counts or self._times:
            if not self._unsent:
                self._number += 1
                self._unsent = list(self._rows())
                self._counts.clear()
                self._times.clear()
            try:
                workers.add_totals(self._worker, self._number, self._unsent)
            except Error as error:
                if is_refusal(error):  # They would be refused for ever, while later ones pile up.
                    self._unsent = []
                raise
            self._unsent = []

    def _rows(self) -> Iterator[_Row]:
        counts = self._counts.copy()
        by_handler: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        for (queue, name, measure), times in self._times.items():
            counts[queue, name, measure] += len(times) // 2
            by_handler[queue, name] += times
        measures = [(*key, float(count)) for key, count in counts.items()]
        for handler, times in by_handler.items():
            for kind, values in (("run", times[::2]), ("wait", times[1::2])):
                measures += [(*handler, *pair) for pair in histogram(kind, values)]
        for queue, name, measure, value in measures:
            for span in ("hour", "ever") if "_le_" in measure else ("minute", "hour", "ever"):
                yield span, queue, name, measure, value


def histogram(kind: str, values: list[float]) -> Iterator[tuple[str, float]]:
    values = sorted(values)
    yield f"{kind}_count", len(values)
    yield f"{kind}_sum", sum(values[bisect_right(values, 0) :])
    below = 0
    for bound in BUCKETS:
        if (upto := bisect_right(values, bound)) > below:
            yield f"{kind}_le_{bound:g}", upto - below
        below = upto

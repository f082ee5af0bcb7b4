"""How `drain()` does a worker's chores and claims: one job at a time, in a fixed order."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

from django_leasejobs import batches, deadletters
from django_leasejobs.core import options, registry
from django_leasejobs.db import clock
from django_leasejobs.execution.claim_policy import SOURCES
from django_leasejobs.execution.job_source import Capacity, FindOptions, JobSource
from django_leasejobs.execution.limited_jobs import LimitedJobs, limit_requests
from django_leasejobs.models import Job
from django_leasejobs.store import debounce, expire, lines, poll, promote, waits, wake
from django_leasejobs.store.celery_jobs import enqueue_reports
from django_leasejobs.store.claim import Claim, ClaimingWorker
from django_leasejobs.store.limits import LimitRequest
from django_leasejobs.store.waiting_limits import WaitingLimit
from django_leasejobs.values.waits import NOT_LIMITS

from .drain_worker import no_handler_error

# Snooze(0) waits a millisecond, and whether that has passed must not be left to chance.
_SLACK = timedelta(milliseconds=5)
_ONE_JOB = Capacity(jobs=1, prefetch=0, isolated=True, suspect=True)


def claim_due(
    worker: ClaimingWorker, queues: list[str] | None, later: datetime | None, *, looks_ahead: bool
) -> Iterator[Claim]:
    """Claim one job at a time, so that an exception leaves none leased. Queues take turns."""
    skipped = max(math.ceil((later - clock()).total_seconds()), 0) if later else 0
    sources = SOURCES | {"blocked": partial(_LimitedJobs, skipped=skipped)}
    # Fair and limited sources remember whose turn it is, so they are kept between rounds.
    kept: dict[tuple[str, str], JobSource] = {}
    busy, began = True, clock()
    while busy:
        soon = clock() + _SLACK
        expire.expire(options.MOST)
        if later:
            expire.expire_by(later, began, options.MOST)
        # However long these were put off, they would be due again in the time ahead.
        staying = debounce.held_back(registry.names_of) if looks_ahead else ()
        waits.end_sleeps_by(max(later or soon, soon))
        promote.promote(options.MOST, max(later or soon, soon), staying=staying)
        woken, _where = wake.wake(options.MOST)
        busy = bool(woken)
        for kind, queue in _places():
            if queues is None or queue in queues:
                source = kept.get((kind, queue)) or sources[kind](worker, queue, find_options)
                if kind in {"fair", "blocked"}:
                    kept[kind, queue] = source
                for claimed in source.claim(_ONE_JOB):
                    busy = True
                    yield claimed
        busy = busy or bool(batches.settle() + deadletters.advance_trials())
        busy = busy or bool(enqueue_reports(options.MOST))
        # A wait times out last, since any of those jobs might have sent its event.
        busy = busy or bool(later and waits.time_out_by(later))


def _places() -> list[tuple[str, str]]:
    """Advance every free line, and return each (kind, queue) to claim from."""
    places = set(poll.find_work().places)
    if ("line", "") in places and (free := lines.page("", options.MOST).free):
        lines.advance(free)
        places = set(poll.find_work().places)
    # In a queue with fair jobs, the ready jobs take their turns among those.
    joined = {("ready", queue) for kind, queue in places if kind == "fair"}
    return sorted(places - joined - {("line", "")})


def find_options(name: str) -> options.Options | None:
    return handler.options if (handler := registry.find(name)) else None


class _LimitedJobs(LimitedJobs):
    """A worker's policy for limits, in a fixed order and as if `skipped` seconds had passed."""

    page_size = options.MOST

    def __init__(
        self, worker: ClaimingWorker, queue: str, find_options: FindOptions, skipped: float
    ) -> None:
        super().__init__(worker, queue, find_options)
        self._skipped = skipped

    def requests(self, page: list[WaitingLimit], capacity: Capacity) -> list[LimitRequest]:
        requests = limit_requests(page, capacity, self.find_options)
        known = {*NOT_LIMITS, *(request.limit_key for request in requests)}
        for key in {limit.key for limit in page} - known:
            raise no_handler_error(Job.objects.filter(state="blocked", limit_key=key)[0])
        return [self._with_skipped_periods(request) for request in requests]

    def _with_skipped_periods(self, request: LimitRequest) -> LimitRequest:
        if not (request.starts and request.period):
            return request
        periods = 1 + int(self._skipped // request.period)
        return request._replace(starts=min(request.starts * periods, options.MOST))

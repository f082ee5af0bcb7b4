"""The upkeep that every worker shares in. There is no leader: each step is safe to race.

A chore does one small batch, and returns the seconds until it should run again, or None to wait
until a survey finds work for it.
"""

import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from django.db import Error

from django_leasejobs import batches, conf, deadletters, schedules
from django_leasejobs.core import logs
from django_leasejobs.db import session
from django_leasejobs.db.errors import is_outage, is_unmigrated
from django_leasejobs.exceptions import JobLost
from django_leasejobs.store import leases, poll, promote, prune

from . import blame, errors
from .ledger import Ledger
from .link import Link
from .plan import Plan
from .sources import LONGEST_REST, THRIFT

BATCH = 1000
_PRUNE_BATCH = 2000
# For work that is due but locked by someone else.
_RETRY = 0.05
_REST_AFTER_FAILURE = 5.0


@dataclass
class Chores:
    plan: Plan
    worker: str
    ledger: Ledger
    link: Link
    # Told the place and the queue wherever jobs turn out to wait.
    found: Callable[[str, str], object]
    listening: Callable[[], bool]

    def __post_init__(self) -> None:
        self._failures: dict[str, tuple[float, str]] = {}
        self._chores: dict[str, Callable[[], float | None]] = {
            "declare": lambda: schedules.sync(self.worker),
            "survey": self._survey,
            "fire": self._fire,
            "settle": self._settle,
            "promote": self._promote,
            "reclaim": self._reclaim,
            "prune": self._prune,
            "tally": self._tally,
        }
        self._due = dict.fromkeys(self._chores, math.inf) | dict.fromkeys(
            ("declare", "survey", "prune", "tally"), 0.0
        )

    @property
    def due(self) -> float:
        return min(self._due.values())

    def wake(self, chore: str, seconds: float = 0.0) -> None:
        rests_until, _ = self._failures.get(chore, (0.0, ""))
        self._due[chore] = min(self._due[chore], max(time.monotonic() + seconds, rests_until))

    def run(self) -> None:
        for name, chore in self._chores.items():
            if self._due[name] <= time.monotonic():
                self._due[name] = math.inf
                try:
                    seconds = chore()
                except Error as error:
                    self._failed(name, error)
                else:
                    self._failures.pop(name, None)
                    if seconds is not None:
                        self.wake(name, seconds)

    def _failed(self, name: str, error: Error) -> None:
        """An outage is the link's to handle. Any other error must not stop the other chores."""
        if is_outage(error) or is_unmigrated(error):
            self.wake(name)
            raise error
        if self._failures.get(name, (0.0, ""))[1] != str(error):
            logs.logger.error("The chore %r failed, and will be tried again.", name, exc_info=error)
        self._failures[name] = time.monotonic() + _REST_AFTER_FAILURE, str(error)
        self.wake(name)

    def _survey(self) -> float:
        began = time.monotonic()
        found = poll.find_work()
        for place, queue in found.places:
            self.found(place, queue)
        for chore, seconds in found.chores.items():
            self.wake(chore, seconds)
        interval = conf.config().poll / (1 if self.listening() else 2)
        # It gets slow only while vacuum is held up, and is then done less often.
        return max(interval, min(THRIFT * (time.monotonic() - began), LONGEST_REST))

    def _promote(self) -> float | None:
        places = promote.promote(BATCH)
        for state, queue in set(places):
            self.found(state, queue)
        if len(places) == BATCH:
            return 0.0
        seconds = poll.seconds_until("promote")
        return _RETRY if seconds is not None and seconds <= 0 and not places else seconds

    def _fire(self) -> float | None:
        if fired := schedules.fire_due():
            self.wake("survey")
        seconds = poll.seconds_until("fire")
        return _RETRY if seconds is not None and seconds <= 0 and not fired else seconds

    def _settle(self) -> None:
        if batches.settle() + deadletters.advance_trials():
            self.wake("survey")

    def _reclaim(self) -> float | None:
        expired = leases.expired(BATCH)
        expired = {
            lease: holder for lease, holder in expired.items() if lease not in self.ledger.held
        }
        if not expired:
            return None
        # After an outage every lease looks expired. Let their holders come back and renew.
        wait = max(self.link.unsettled_for(), min(self.plan.lease, 5.0) - session.uptime())
        if wait > 0:
            return wait
        leases.end_transactions(expired)
        claims = leases.take_over(expired, self.plan.lease)
        self.ledger.hold(claims)
        for claim in claims:
            holder = expired[claim.id, claim.token - 1]
            error = JobLost(f"Its lease expired: the worker {holder} died or froze.")
            entry = errors.describe(error, "expired")._replace(worker=holder)
            setback = blame.lost(claim, blame.options_of(claim), entry, seen_alone=False)
            self.ledger.interrupted(claim, setback._replace(keeps_age=True), error=error)
            self.ledger.tally.count(claim, "expired")
        return 0.0 if claims else 10 * _RETRY

    def _prune(self) -> float:
        began, keep = time.monotonic(), conf.config().keep
        counts = [prune.free_keys(_PRUNE_BATCH), prune.prune_records(keep, _PRUNE_BATCH)]
        if keep is not None:
            counts.append(prune.prune_jobs(keep, _PRUNE_BATCH))
        if max(counts) >= _PRUNE_BATCH:
            return 3 * (time.monotonic() - began)
        interval = 60.0 if keep is None else min(max(keep / 4, 1.0), 60.0)
        return interval * random.uniform(0.8, 1.0)

    def _tally(self) -> float:
        self.ledger.tally.flush()
        return min(5.0, self.plan.lease / 3)

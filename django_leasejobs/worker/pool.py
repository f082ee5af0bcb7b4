"""A worker's runners: keeping enough of them, and sharing jobs out among them."""

import math
import time
from dataclasses import replace
from typing import NamedTuple

from django_leasejobs.core import logs
from django_leasejobs.core.running_job import StopReason
from django_leasejobs.store.claim import Claim, Lease
from django_leasejobs.values.durations import describe

from . import blame, protocol
from .ledger import Ledger
from .pace import LARGEST_CLAIM, Pace
from .plan import Plan
from .supervisor import Supervisor

# Runners for jobs that must run apart. They come on top of --processes, and only while needed.
MOST_SOLOS = 4
_SOLO_IDLES_FOR = 10.0
_GIVE_UP_AFTER = 5
_SETTLED_AFTER = 10.0


class Room(NamedTuple):
    """What the worker can take now."""

    jobs: int
    # How many it may hold that wait for a thread.
    ahead: int
    apart: bool
    suspect: bool


def restart_delay(deaths: int) -> float:
    """The wait after so many runners in a row have died young. The first is replaced at once."""
    return 0.0 if deaths < 2 else min(0.25 * 2.0 ** min(deaths - 2, 7), 30.0)


class Pool:
    def __init__(self, plan: Plan, ledger: Ledger) -> None:
        self.runners: list[Supervisor] = []
        self.closing = self.broken = False
        self._plan, self._ledger = plan, ledger
        self._pace = Pace(plan.concurrency * plan.processes)
        self._failed_starts = self._idle_deaths = 0
        self._spawn_at = 0.0

    @property
    def ready(self) -> bool:
        return any(runner.ready for runner in self.runners)

    @property
    def running(self) -> int:
        return sum(len(runner.running) for runner in self.runners)

    def tend(self) -> float:
        """Hear every runner, and replace those that are gone. Return when to come back."""
        now, due = time.monotonic(), math.inf
        for runner in list(self.runners):
            was_ready, was_busy = runner.ready, bool(runner.load)
            due = min(due, runner.tend())
            if runner.ready and not was_ready:
                self._failed_starts = 0
            if runner.gone:
                self.runners.remove(runner)
                if runner.crashed and not self.closing and not (runner.ready and was_busy):
                    self._back_off(started=runner.ready, lived=now - runner.born_at)
            elif runner.solo and runner.load:
                runner.active_at = now
            elif runner.solo and now - runner.active_at > _SOLO_IDLES_FOR:
                runner.retire()
        serving = sum(not (runner.solo or runner.retired) for runner in self.runners)
        if serving < self._plan.processes and not self.closing:
            if now >= self._spawn_at:
                self._spawn(solo=False)
            due = min(due, self._spawn_at)
        return due

    def _spawn(self, *, solo: bool) -> Supervisor | None:
        plan = replace(self._plan, concurrency=1) if solo else self._plan
        try:
            self.runners.append(Supervisor(plan, self._ledger, self._pace, solo=solo))
        except OSError as error:
            logs.logger.error("Could not start a runner: %s", error)
            self._back_off(started=False, lived=0)
            return None
        return self.runners[-1]

    def _back_off(self, *, started: bool, lived: float) -> None:
        """A runner died with no job to blame, so the next may well do the same."""
        self._failed_starts += not started
        self._idle_deaths = 1 if lived > _SETTLED_AFTER else self._idle_deaths + 1
        self.broken = self.broken or self._failed_starts >= _GIVE_UP_AFTER
        delay = restart_delay(self._idle_deaths)
        self._spawn_at = time.monotonic() + delay
        if delay and not self.broken:
            logs.logger.warning("The next runner starts in %s.", describe(delay))

    def room(self) -> Room:
        now = time.monotonic()
        shared = [runner for runner in self.runners if not runner.solo]
        threads = self._plan.concurrency * sum(runner.accepting for runner in shared)
        ahead = self._pace.ahead(now) if threads else 0
        # Jobs that a retired runner is still finishing count against the concurrency.
        load = sum(runner.load for runner in shared if runner.accepting or runner.retired)
        free = threads + ahead - load
        apart = [c for r in self.runners if r.solo for c in r.claims()]
        lane = len(apart) < min(MOST_SOLOS, self._plan.concurrency) and now >= self._spawn_at
        return Room(
            # With work in hand, wait until there is room for a claim that is worth its trip.
            jobs=min(free, max(LARGEST_CLAIM, threads)) if free >= max(1, ahead // 3) else 0,
            ahead=ahead,
            apart=lane,
            suspect=lane and not any(map(blame.is_suspect, apart)),
        )

    def give(self, claims: list[Claim], valid_until: float) -> list[Claim]:
        """Share jobs out. Return those that may not wait here for a thread, and have none."""
        takers = [runner for runner in self.runners if runner.accepting and not runner.solo]
        refused: list[Claim] = []
        if troubled := [claim for claim in claims if claim.isolated or claim.losses]:
            for claim in troubled:
                if claim.isolated:
                    self._give_apart(claim, valid_until)
            claims = [claim for claim in claims if not claim.isolated]
            if lost := [claim for claim in claims if claim.losses]:
                # A second loss makes a suspect, so it must not befall jobs that only wait.
                self._pace.pause(time.monotonic())
                if len(claims) > sum(self._plan.concurrency - runner.load for runner in takers):
                    refused, claims = lost, [claim for claim in claims if not claim.losses]
        level = math.ceil((len(claims) + sum(r.load for r in takers)) / max(len(takers), 1))
        for runner in sorted(takers, key=lambda runner: runner.load):
            count = max(level - runner.load, 0)
            share, claims = claims[:count], claims[count:]
            if share:
                runner.give(share, valid_until)
        return refused

    def _give_apart(self, claim: Claim, valid_until: float) -> None:
        idle = (r for r in self.runners if r.solo and r.accepting and not r.load)
        if runner := next(idle, None) or self._spawn(solo=True):
            runner.give([claim], valid_until)
        else:
            self._ledger.set_back(claim, blame.unstarted(claim))

    def stop(self, lease: Lease, reason: StopReason) -> None:
        for runner in self.runners:
            runner.stop(lease, reason)

    def saved(self, lease: Lease) -> None:
        for runner in self.runners:
            if lease in runner.running:
                runner.process.send(protocol.SAVED, lease)

    def reconnect(self) -> None:
        for runner in self.runners:
            runner.process.send(protocol.RECONNECT)

    def wind_down(self, *, grace_is_over: bool) -> None:
        self.closing = True
        for runner in self.runners:
            runner.retire()
            if grace_is_over:
                runner.shut_down()

    def close(self) -> None:
        while self.runners:
            runner = self.runners.pop()
            if runner.running:
                runner.process.kill_descendants()
            runner.process.close()

"""A worker's runners: keeping enough of them alive, and distributing jobs among them."""

import math
import time
from dataclasses import replace

from django_leasejobs.core import logs
from django_leasejobs.core.options import Options
from django_leasejobs.core.running_job import StopReason
from django_leasejobs.execution.blame import is_suspect
from django_leasejobs.execution.job_source import Capacity
from django_leasejobs.store.claim import SUSPECT_AFTER, Claim, Lease
from django_leasejobs.values.durations import describe
from django_leasejobs.worker import protocol
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.leases.held_leases import HeldLeases

from .halves import Halves
from .placement import Placement
from .prefetch import LARGEST_CLAIM, Prefetch, claim_size
from .restarts import Restarts
from .supervisor import Role, Supervisor
from .throttle import Throttle

# Runners for isolated jobs and for groups come on top of --processes, and only while needed.
_MAX_ISOLATED = _MAX_GROUPS = 4
_ISOLATED_IDLE_LIMIT = 10.0
# How many of a runner's async jobs may wait to start, or for a thread.
_MAX_BEHIND = 1000


def _spread(
    claims: list[Claim], loads: dict[Supervisor, int], valid_until: float, *, on_loop: bool
) -> list[Claim]:
    """Even out the runners' loads. Some jobs are left if a runner was ended during the claim."""
    level = math.ceil((len(claims) + sum(loads.values())) / max(len(loads), 1))
    for runner in sorted(loads, key=loads.__getitem__):
        count = max(level - loads[runner], 0)
        share, claims = claims[:count], claims[count:]
        if share:
            runner.give(share, valid_until, on_loop=on_loop)
    return claims


class RunnerPool:
    def __init__(self, config: WorkerConfig, leases: HeldLeases) -> None:
        self.runners: list[Supervisor] = []
        self.closing = False
        # The options of the handlers in the newest runner's code, by name.
        self.options: dict[str, Options] = {}
        self._config, self._leases = config, leases
        self._prefetch = Prefetch(config.concurrency * config.processes)
        self.throttle = Throttle(config.concurrency, config.processes)
        self._placement, self._halves = Placement(), Halves(config.async_concurrency or 0)
        self._restarts = Restarts()

    @property
    def broken(self) -> bool:
        return self._restarts.broken

    @property
    def ready(self) -> bool:
        return any(runner.ready for runner in self.runners)

    @property
    def running(self) -> int:
        return sum(len(runner.jobs.running) for runner in self.runners)

    @property
    def empty(self) -> bool:
        return not self.runners

    def pipes(self) -> tuple[list[int], list[int]]:
        """The pipes to wait on: for reading, and for writing."""
        processes = [runner.process for runner in self.runners if not runner.process.hung_up]
        return [p.reports for p in processes], [p.commands for p in processes if p.unsent]

    def update(self) -> float:
        """Read every runner's reports, and replace those that died. Return when to call again."""
        now, due = time.monotonic(), math.inf
        for runner in list(self.runners):
            was_ready, was_busy = runner.ready, bool(runner.jobs.load)
            due = min(due, runner.update())
            if runner.ready and not was_ready:
                self._restarts.became_ready()
                self.options.clear()
                self.options.update(runner.jobs.options)
            if not self.options.keys().isdisjoint(runner.unknown_names):
                runner.retire()  # A newer runner has a handler that this one lacks.
            if runner.gone:
                self.runners.remove(runner)
                if runner.crashed and not self.closing and not (runner.ready and was_busy):
                    self._back_off(started=runner.ready, lived=now - runner.born_at)
            elif not runner.shared and runner.jobs.load:
                runner.active_at = now
            elif not runner.shared and now - runner.active_at > _ISOLATED_IDLE_LIMIT:
                runner.retire()
        self.throttle.apply(self.runners, now)
        serving = sum(runner.shared and not runner.retired for runner in self.runners)
        if serving < self._config.processes and not self.closing:
            if now >= self._restarts.start_at:
                self._spawn("shared")
            due = min(due, self._restarts.start_at)
        self._run_groups(now)
        return min(due, self._halves.due)

    def _run_groups(self, now: float) -> None:
        while self._halves.has_group(now) and not self.closing:
            theirs = [runner for runner in self.runners if runner.role == "group"]
            runner = next((r for r in theirs if r.accepting_on_loop and not r.jobs.load), None)
            if runner is None and len(theirs) < _MAX_GROUPS and now >= self._restarts.start_at:
                runner = self._spawn("group")
            if runner is None:
                return
            runner.give(self._halves.take_group(), self._leases.valid_until, on_loop=True)

    def _spawn(self, role: Role) -> Supervisor | None:
        config = self._config if role == "shared" else replace(self._config, concurrency=1)
        if role == "isolated":
            config = replace(config, async_concurrency=None)
        try:
            runner = Supervisor(config, self._leases, self._prefetch, self._placement, role)
        except OSError as error:
            logs.logger.error("Could not start a runner: %s", error)
            self._back_off(started=False, lived=0)
            return None
        self.runners.append(runner)
        return runner

    def _back_off(self, *, started: bool, lived: float) -> None:
        """A runner died with no job to blame, so the next may well do the same."""
        delay = self._restarts.died(was_ready=started, lived=lived)
        if delay and not self.broken:
            logs.logger.warning("The next runner starts in %s.", describe(delay))

    def capacity(self) -> Capacity:
        now, concurrency = time.monotonic(), self._config.concurrency
        shared = [runner for runner in self.runners if runner.shared]
        paused = now < self.throttle.paused_until
        threads = 0 if paused else sum(runner.threads for runner in shared if runner.accepting)
        prefetch = self._prefetch.size(now) if threads and not self.throttle.one_at_a_time else 0
        # Jobs that a retired runner is still finishing count against the concurrency.
        load = sum(r.jobs.thread_load + r.threads_held for r in shared if r.accepting or r.retired)
        isolated = [c for r in self.runners if r.role == "isolated" for c in r.jobs.claims()]
        may_spawn = not paused and now >= self._restarts.start_at
        may_isolate = may_spawn and len(isolated) < min(_MAX_ISOLATED, concurrency)
        return Capacity(
            jobs=claim_size(threads, prefetch, load),
            prefetch=prefetch,
            isolated=may_isolate,
            suspect=may_isolate and not any(map(is_suspect, isolated)),
            on_loop=0 if paused else self._free_slots(),
        )

    def handlers_on_loop(self) -> frozenset[str]:
        """Only a job on a thread can be found to be the cause of a shortage."""
        if not self._config.async_concurrency or self.throttle.one_at_a_time:
            return frozenset()
        return self._placement.on_loop

    def _free_slots(self) -> int:
        if not (slots := self._config.async_concurrency):
            return 0
        taking = [runner for runner in self.runners if runner.shared and runner.accepting_on_loop]
        # Jobs that other runners are finishing, and those that wait for a group, hold slots too.
        others = (r for r in self.runners if r.retired or not r.shared)
        load = sum(r.jobs.loop_load for r in (*taking, *others)) + len(self._halves.claims)
        free = self.throttle.scaled(slots) * len(taking) - load
        # A runner that is behind gets no more: the jobs would only wait, while their timeouts run.
        behind = (len(r.jobs.for_loop.claims) + r.waiting_for_threads for r in taking)
        can_start = sum(max(_MAX_BEHIND - count, 0) for count in behind)
        return max(min(free, can_start, LARGEST_CLAIM), 0)

    def distribute(self, claims: list[Claim], valid_until: float) -> list[Claim]:
        """Give jobs to the runners with the least load. Return those that must be released."""
        refused: list[Claim] = []
        if any_lost := any(claim.isolated or claim.losses for claim in claims):
            for claim in [claim for claim in claims if claim.isolated]:
                self._isolate(claim, valid_until)
            claims = [claim for claim in claims if not claim.isolated]
        if names := self.handlers_on_loop():
            refused = self._give_to_loops([c for c in claims if c.name in names], valid_until)
            claims = [claim for claim in claims if claim.name not in names]
        taking = (r for r in self.runners if r.shared and r.accepting and r.threads)
        loads = {runner: runner.jobs.thread_load for runner in taking}
        if any_lost:
            claims, lost = self._screen_lost(claims, list(loads))
            refused += lost
        return refused + _spread(claims, loads, valid_until, on_loop=False)

    def _give_to_loops(self, claims: list[Claim], valid_until: float) -> list[Claim]:
        if suspected := [claim for claim in claims if claim.losses >= SUSPECT_AFTER]:
            self._halves.add(suspected, time.monotonic())
            claims = [claim for claim in claims if claim.losses < SUSPECT_AFTER]
        loads = {r: r.jobs.loop_load for r in self.runners if r.shared and r.accepting_on_loop}
        return _spread(claims, loads, valid_until, on_loop=True)

    def _screen_lost(
        self, claims: list[Claim], runners: list[Supervisor]
    ) -> tuple[list[Claim], list[Claim]]:
        """Return the jobs to keep, and those that were lost before and have no free thread.

        A second loss makes a suspect, so it must not happen to a job that is only prefetched.
        """
        if lost := [claim for claim in claims if claim.losses]:
            self._prefetch.pause(time.monotonic())
            if len(claims) > sum(runner.threads - runner.jobs.thread_load for runner in runners):
                return [claim for claim in claims if not claim.losses], lost
        return claims, []

    def _isolate(self, claim: Claim, valid_until: float) -> None:
        idle = (r for r in self.runners if r.role == "isolated" and r.accepting and not r.jobs.load)
        if runner := next(idle, None) or self._spawn("isolated"):
            runner.give([claim], valid_until)
        else:
            self._leases.release_unstarted(claim)

    def stop_job(self, lease: Lease, reason: StopReason) -> None:
        if claim := self._halves.claims.pop(lease, None):
            self._leases.release_unstarted(claim)
        for runner in self.runners:
            runner.jobs.stop(lease, reason)

    def confirm_checkpoint(self, lease: Lease, refusal: str | None) -> None:
        for runner in self.runners:
            if lease in runner.jobs.running:
                runner.process.send(protocol.SAVED, lease, refusal)

    def reconnect(self) -> None:
        for runner in self.runners:
            runner.process.send(protocol.RECONNECT)

    def wind_down(self, *, grace_is_over: bool) -> None:
        self.closing = True
        while self._halves.claims:
            self._leases.release_unstarted(self._halves.claims.popitem()[1])
        for runner in self.runners:
            runner.retire()
            if grace_is_over:
                runner.shut_down()

    def close(self) -> None:
        while self.runners:
            runner = self.runners.pop()
            if runner.jobs.running:
                runner.process.kill_descendants()
            runner.process.close()

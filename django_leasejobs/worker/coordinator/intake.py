"""Taking in work: knowing where jobs wait, claiming them, and giving them to the pool."""

import math
import time

from django_leasejobs.db import database
from django_leasejobs.execution.claim_policy import SOURCES, ClaimPolicy
from django_leasejobs.execution.job_source import Capacity
from django_leasejobs.store import hand_over, notify, poll
from django_leasejobs.store.claim import Claim, ClaimingWorker
from django_leasejobs.worker.chores.scheduler import ChoreScheduler
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.leases.held_leases import HeldLeases

from .lanes import Lanes
from .parts import Pool


class Intake:
    def __init__(
        self,
        config: WorkerConfig,
        worker: ClaimingWorker,
        pool: Pool,
        leases: HeldLeases,
        chores: ChoreScheduler,
    ) -> None:
        self._config, self._worker, self._pool = config, worker, pool
        self._leases, self._chores = leases, chores
        self._policy = (
            Lanes(worker, pool.options.get, pool.handlers_on_loop)
            if config.async_concurrency
            else ClaimPolicy(worker, pool.options.get)
        )
        self._empty_polls = 0

    def jobs_wait_in(self, kind: str, queue: str, limit_key: str | None = None) -> None:
        if kind == "scheduled":
            self._chores.wake("promote_jobs")
        elif kind == notify.WAKE:
            self._chores.wake("wake_jobs")
        elif kind == "line":  # A line may cross queues, so every worker advances them all.
            self._policy.wake(kind, "", limit_key)
        elif kind in SOURCES and self._config.serves(queue):
            self._policy.wake(kind, queue, limit_key)

    def due(self, capacity: Capacity) -> float:
        """When a claim is next worth trying."""
        return self._policy.due(capacity)

    def hand_over(self) -> None:
        """Tuning: send the successes that free a limit or a line together with the next claim."""
        results = self._leases.to_hand_over()
        if not (results and hand_over.is_possible() and self._pool.capacity().jobs):
            return
        ended = [self._leases.claims[job_id, token] for job_id, token, _ in results]
        for claim in ended:  # The next job of a line most likely waits where this one did.
            if claim.limit_key or claim.line:
                kind = "blocked" if claim.limit_key else "ready"
                self.jobs_wait_in(kind, claim.queue, claim.limit_key)
        lines = {claim.line for claim in ended if claim.line}
        sent = hand_over.succeed_and_claim(self._worker, results, lines, self.claim)
        if sent.stored is not None:
            self._leases.handed_over(results, sent.stored, sent.claims)
        for kind, queue in sent.places:
            self.jobs_wait_in(kind, queue)
        notify.waiting(database(), sent.places)

    def claim(self) -> list[Claim]:
        """Claim as many jobs as the pool can take, and give them to it."""
        if unknown := self._worker.unknown_names:  # A newer runner may know them.
            unknown -= self._pool.options.keys() & unknown
        valid_until = time.monotonic() + self._config.lease
        claims = self._policy.claim(self._pool.capacity())
        for kind, queue in set(self._policy.take_places()):
            self.jobs_wait_in(kind, queue)
        if claims:
            self._empty_polls = 0
            self._leases.add(claims, valid_until)
            for claim in self._pool.distribute(claims, valid_until):
                self._leases.release_unstarted(claim)
                self._policy.rewind(claim.queue)
        return claims

    def has_run_dry(self) -> bool:
        """For --burst: whether nothing is due, and no worker runs a job in our queues."""
        refused = self._leases.refusals.jobs
        if (
            self._leases.claims
            or refused.new
            or self._policy.due() < math.inf
            or self._pool.running
            or self._chores.handed_out
            or self._chores.due <= time.monotonic()
        ):
            return False
        if any(map(self._config.serves, poll.running_queues(refused.skipped()))):
            self._empty_polls = 0
            return False
        if self._empty_polls < 2:  # The chores that the first poll wakes may create jobs.
            self._empty_polls += 1
            self._chores.wake("find_work")
            return False
        return True

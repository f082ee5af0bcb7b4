"""Passing what each part of a worker has found out to the part that must know."""

from collections import ChainMap

from django_leasejobs.core.options import Options
from django_leasejobs.worker import protocol
from django_leasejobs.worker.chores.base import ChoreContext, ChoreResult
from django_leasejobs.worker.chores.scheduler import ChoreScheduler
from django_leasejobs.worker.leases.held_leases import HeldLeases

from .intake import Intake
from .parts import Pool, Project


class Relay:
    def __init__(
        self,
        pool: Pool,
        project: Project,
        leases: HeldLeases,
        chores: ChoreScheduler,
        intake: Intake,
    ) -> None:
        self._pool, self._project, self._leases = pool, project, leases
        self._chores, self._intake = chores, intake
        # The options of handlers that no runner has listed, and the names that we have asked about.
        self._described: dict[str, Options] = {}
        self._describing: set[str] = set()
        self.options = ChainMap(pool.options, self._described)

    def from_leases(self) -> None:
        """Pass on what renewing and writing have found out."""
        news = self._leases.take_news()
        for lease, reason in news.to_stop.items():
            self._pool.stop_job(lease, reason)
        for lease, refusal in news.checkpointed.items():
            self._pool.confirm_checkpoint(lease, refusal)
        for state, queue, limit_key in news.claimable:
            self._intake.jobs_wait_in(state, queue, limit_key)
        for claim, options, outcome, error in news.failures:
            failure = protocol.pack_outcome(outcome), type(error).__name__, str(error)
            self._project.report(
                protocol.INTERRUPTED, tuple(claim), *failure, protocol.pack_options(options)
            )
        for name, claim, details in news.signals:
            self._project.report(protocol.SIGNAL, name, tuple(claim), details)

    def from_project(self) -> None:
        """Pass on what the project process has sent."""
        for answer in self._project.update():
            match answer:
                case (protocol.CHORE_DONE, name, again_in, wake, error):
                    self._chores.finished(
                        name, ChoreResult(again_in=again_in, wake=wake, error=error)
                    )
                case (protocol.RETRY_DELAY, lease, seconds):
                    self._leases.change_retry_delay(lease, seconds)
                case (protocol.OPTIONS, name, packed):
                    self._described[name] = protocol.unpack_options(packed)
                case (protocol.GONE,):
                    self._chores.take_back()
                    self._describing.clear()

    def from_chores(self, context: ChoreContext, worker: str) -> None:
        """Run the chores that are due, and pass on what they find."""
        for result in self._chores.run_due(context):
            for kind, queue in result.waiting:
                self._intake.jobs_wait_in(kind, queue)
            for name in set(result.describe) - self._describing:
                self._describing.add(name)
                self._project.send(protocol.DESCRIBE, name)
        for name in self._chores.hand_out():
            self._project.send(protocol.CHORE, name, worker)

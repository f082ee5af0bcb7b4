"""The usual parts of a worker: runners and a project process, each with a pair of pipes."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.leases.held_leases import HeldLeases
from django_leasejobs.worker.pool.overlap_guard import OverlapGuard
from django_leasejobs.worker.pool.runner_pool import RunnerPool

from . import resources
from .project_process import ProjectProcess
from .wakeup import Wakeup


class ChildProcesses:
    def __init__(self, config: WorkerConfig) -> None:
        self._config, self._wakeup = config, Wakeup()

    def open_project(self) -> ProjectProcess:
        self._project = ProjectProcess(self._config)
        return self._project

    @contextmanager
    def open_pool(self, leases: HeldLeases) -> Iterator[RunnerPool]:
        resources.fit_process_limits(self._config)
        pool = self._pool = RunnerPool(self._config, leases)
        guard = OverlapGuard(pool.runners, leases.safe_until, self._config.lease)
        with closing(pool), closing(guard):
            yield pool

    def connected(self) -> None:
        self._pool.throttle.connection_limit = resources.check_connection_limit(self._config)

    def connection_refused(self, now: float) -> None:
        self._pool.throttle.lower("database connections", now, now)  # Our threads may hold them.

    def wait(self, until: float, *, for_reports: bool) -> None:
        reports, commands = self._pool.pipes()
        answers, requests = self._project.pipes()
        self._wakeup.wait(until, answers + (reports if for_reports else []), commands + requests)

    def wake(self) -> None:
        self._wakeup.set()

    def close(self) -> None:
        self._wakeup.close()

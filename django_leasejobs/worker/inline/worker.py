"""The coordinator's parts in one process, and running it beside the main thread."""

import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from queue import Empty, SimpleQueue

from django.db import connections

from django_leasejobs.db.connections import worker_settings
from django_leasejobs.db.watchdog import Watchdog
from django_leasejobs.execution.lifespan import Lifespan
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.leases.held_leases import HeldLeases
from django_leasejobs.worker.runner.cleanup import ThreadCleaner, prepare_process

from .pool import InlinePool
from .project import ProjectThreads
from .runner import MainThreadRunner
from .stopper import Stopper, exit_now


class OneProcess:
    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        # Unlike an Event, a SimpleQueue is safe in a signal handler.
        self._wakes: SimpleQueue[None] = SimpleQueue()

    def run(self, coordinate: Callable[[], None]) -> None:
        """Run jobs on this thread, which is the main one, until `coordinate` returns on another."""
        errors: list[BaseException] = []

        def coordinate_and_end() -> None:
            try:
                coordinate()
            except BaseException as error:
                errors.append(error)
            if self._runner.attempt:  # No one renews its lease any more.
                told = [line for error in errors for line in traceback.format_exception(error)]
                exit_now(len(errors), "".join(told))
            self._runner.end()

        lifespan = Lifespan()
        lifespan.start()
        with _as_a_runners_thread(self._config) as cleaner:
            self._runner = MainThreadRunner(cleaner, lifespan, self.wake, self._config.verbosity)
            thread = threading.Thread(target=coordinate_and_end, name="coordinator", daemon=True)
            with self._runner.interrupter.installed():
                thread.start()
                self._runner.serve()
        lifespan.end()
        if errors:
            raise errors[0]

    def open_project(self) -> ProjectThreads:
        return ProjectThreads(self._config, self.wake)

    @contextmanager
    def open_pool(self, leases: HeldLeases) -> Iterator[InlinePool]:
        with closing(Stopper(self._config, self._runner, leases.safe_until)):
            yield InlinePool(self._runner, leases)

    def connected(self) -> None:
        """There is no concurrency to fit to the database's limit."""

    def connection_refused(self, now: float) -> None:
        """There is no concurrency to lower."""

    def wait(self, until: float, *, for_reports: bool) -> None:
        with suppress(Empty):
            self._wakes.get(timeout=max(until - time.monotonic(), 0))
            while True:
                self._wakes.get_nowait()

    def wake(self) -> None:
        self._wakes.put(None)

    def close(self) -> None:
        """A queue holds nothing of the system's."""


@contextmanager
def _as_a_runners_thread(config: WorkerConfig) -> Iterator[ThreadCleaner]:
    """Give this thread a runner's connections. A script that called us then gets its own back."""
    with ExitStack() as stack:
        connections.close_all()
        for alias, settings in connections.settings.items():
            stack.callback(connections.__setitem__, alias, connections[alias])
            stack.callback(settings.update, dict(settings))
            settings.update(worker_settings(settings, config.db_timeout))
        watchdog = stack.enter_context(closing(Watchdog(config.db_timeout)))
        cleaner = stack.enter_context(closing(ThreadCleaner(watchdog, prepare_process())))
        cleaner.enter_thread()
        yield cleaner

"""The project process's work on threads of this process, so that the coordinator waits for none."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from queue import SimpleQueue

from django_leasejobs.core import logs
from django_leasejobs.core.running_job import running
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.project.main import ProjectServer
from django_leasejobs.worker.project.work_queue import WorkQueue
from django_leasejobs.worker.protocol import Message

_FINISH_WITHIN = 3.0


class ProjectThreads:
    """While it is open, the package's log records wait for a thread, unless a job made them."""

    broken = False

    def __init__(self, config: WorkerConfig, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._answers: SimpleQueue[Message] = SimpleQueue()
        self._server, self._reports = ProjectServer(config, self._answer), WorkQueue("reports")
        self._handle = logs.logger.handle
        vars(logs.logger)["handle"] = self._log

    def _log(self, record: logging.LogRecord) -> None:
        if running.get() or threading.current_thread() is threading.main_thread():
            self._handle(record)
        else:
            self._server.lines.put(partial(self._handle, record))

    def _answer(self, message: Message) -> None:
        self._answers.put(message)
        self._wake()

    def send(self, *message: object) -> None:
        self._server.obey(message)

    def report(self, *message: object) -> None:
        self._reports.put(partial(self._server.obey, message))

    def update(self) -> Iterator[Message]:
        while not self._answers.empty():
            yield self._answers.get()

    def close(self, at_least_until: Callable[[], float]) -> None:
        def finish() -> None:
            self._reports.wait_until_empty()
            self._server.finish()

        thread = threading.Thread(target=finish, name="finishing", daemon=True)
        thread.start()
        deadline = time.monotonic() + _FINISH_WITHIN
        while thread.is_alive() and time.monotonic() < max(deadline, at_least_until()):
            thread.join(0.05)
        del vars(logs.logger)["handle"]

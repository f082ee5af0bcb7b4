"""The signals and bootsteps of a Celery worker's start and end.

The project process stands for Celery's main process, and a runner for a process of its pool. Celery
forks those, so they inherit what was set up before. Here each runner repeats that setup.
"""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from celery import Celery, signals
from celery.utils.log import base_logger, task_logger
from celery.utils.timer2 import Timer

from django_leasejobs.core.default_output import has_real_handler
from django_leasejobs.core.logs import logger

from .app import loaded_app, own_tasks
from .project_bootsteps import usable_steps
from .requests import HOSTNAME

_HEARTBEAT_SECONDS = 2.0


class Worker:
    """What receivers and bootsteps get in place of Celery's worker, and of its consumer."""

    pool_cls = "threads"

    def __init__(self, app: Celery) -> None:
        self.app = app
        self.hostname = HOSTNAME
        self.controller = self
        # A bootstep that must be started adds itself here.
        self.steps: list[Any] = []
        # Every bootstep stays alive, since signals hold its receivers only weakly.
        self.made: list[Any] = []

    @cached_property
    def timer(self) -> Timer:
        return Timer()


class Lifecycle:
    """A `worker_services.Service`, and a runner's hooks. With `--inline` one process has both."""

    def __init__(self) -> None:
        self._worker: Worker | None = None
        self._setting_up = threading.Lock()
        self._started: list[Any] = []

    def start_runner(self) -> None:
        self._set_up().app.loader.init_worker_process()
        signals.worker_process_init.send(sender=None)

    def end_runner(self) -> None:
        signals.worker_process_shutdown.send(sender=None, pid=os.getpid(), exitcode=0)

    def start(self) -> None:
        worker = self._set_up()
        tasks = len(own_tasks(worker.app))
        logger.info("Tasks of the Celery app %r: %d.", worker.app.main, tasks)
        for step in worker.steps:
            with _logged(step, "start"):
                step.start(worker)
                self._started.append(step)
        signals.worker_ready.send(sender=worker)
        if signals.heartbeat_sent.receivers:
            worker.timer.call_repeatedly(_HEARTBEAT_SECONDS, signals.heartbeat_sent.send, (worker,))

    def stop(self) -> None:
        worker = self._set_up()
        signals.worker_shutting_down.send(worker.hostname, sig="SIGTERM", how="Warm", exitcode=0)
        while self._started:
            with _logged(step := self._started.pop(), "stop"):
                step.close(worker)
                step.stop(worker)
        worker.timer.stop()
        worker.app.loader.shutdown_worker()
        signals.worker_shutdown.send(sender=worker)

    def _set_up(self) -> Worker:
        with self._setting_up:
            if self._worker is None:
                self._worker = Worker(loaded_app())
                _initialize(self._worker)
            return self._worker


of_this_process = Lifecycle()


def _initialize(worker: Worker) -> None:
    about = {"sender": worker.hostname, "instance": worker, "conf": worker.app.conf}
    signals.celeryd_init.send(**about, options={})
    signals.worker_init.send(sender=worker)
    _send_logging_signals(worker.app)
    for kind in usable_steps(worker.app):
        with _logged(kind, "load"):
            worker.made.append(step := kind(worker))
            step.include(worker)
    signals.celeryd_after_setup.send(**about)


def _send_logging_signals(app: Celery) -> None:
    """Logging is Django's, so these only let the project's receivers add to it."""
    given = {"sender": None, "loglevel": logging.root.level, "logfile": None, "colorize": False}
    if not signals.setup_logging.send(**given, format=app.conf.worker_log_format):
        _show_task_lines()
        root, task = app.conf.worker_log_format, app.conf.worker_task_log_format
        signals.after_setup_logger.send(**given, logger=logging.root, format=root)
        signals.after_setup_task_logger.send(**given, logger=task_logger, format=task)


def _show_task_lines() -> None:
    """Celery's loggers have a NullHandler, which would hide even the errors that tasks log."""
    above = (task_logger, base_logger, logging.root)
    if logging.lastResort and not any(map(has_real_handler, above)):
        task_logger.addHandler(logging.lastResort)
        if not (task_logger.level or base_logger.level):
            task_logger.setLevel(max(logger.getEffectiveLevel(), logging.INFO))


@contextmanager
def _logged(step: Any, verb: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.exception("The Celery bootstep %s did not %s.", step.name, verb)

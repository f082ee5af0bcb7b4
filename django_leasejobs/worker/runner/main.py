"""Setting up a runner process."""

import gc
from typing import Any

from django.db import connections

from django_leasejobs.execution import event_loop
from django_leasejobs.execution.lifespan import Lifespan
from django_leasejobs.worker.config import WorkerConfig

from . import breakpoints
from .crew import exit_on_error
from .threads import Runner


def main(startup: dict[str, Any]) -> None:
    """Run until told to exit. Django is set up, and `startup` comes from `start.launch`."""
    config = WorkerConfig(**startup["config"])
    breakpoints.refuse()
    event_loop.add_executor_threads(config.concurrency)
    lifespan = Lifespan()
    lifespan.start()
    connections.close_all()
    gc.freeze()  # Objects from start-up never die, so the collector can skip them.
    runner = Runner(config, startup["fds"]["reports"], lifespan)
    exit_on_error(runner.serve, startup["fds"]["commands"])
    lifespan.end()

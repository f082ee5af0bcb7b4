"""Setting up a runner process."""

import faulthandler
import gc
import os
import signal
from contextlib import suppress
from importlib import import_module
from typing import Any

from django.db import connections

from django_leasejobs.core import logs
from django_leasejobs.db.connections import worker_settings
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.protocol import DUMP_SIGNAL

from .threads import Runner, exit_on_error


def main(startup: dict[str, Any]) -> None:
    """Run until told to exit. Django is set up, and `startup` comes from `pool.process`."""
    config = WorkerConfig(**startup["config"])
    for fd in startup["fds"].values():
        os.set_inheritable(fd, False)
    # These work without the GIL, so they show a stack even for a handler that is stuck in C.
    faulthandler.enable(startup["fds"]["stacks"])
    signal.signal(DUMP_SIGNAL, signal.SIG_DFL)  # Chained to, so that the dump ends the process.
    faulthandler.register(DUMP_SIGNAL, startup["fds"]["stacks"], chain=True)
    os.register_at_fork(after_in_child=_restore_signals)
    # The coordinator also knows handlers that only the URLconf imports, through the system checks.
    for module in set(startup["modules"]) - {"__main__"}:
        with suppress(ModuleNotFoundError):  # A deploy has removed it since.
            import_module(module)
    connections.close_all()
    for alias, settings in connections.settings.items():
        # The name is the coordinator's, which differs under a test runner.
        settings.update(
            worker_settings(settings, config.db_timeout), NAME=startup["databases"][alias]
        )
    logs.configure(config.verbosity)
    gc.freeze()  # Objects from start-up never die, so the collector can skip them.
    exit_on_error(Runner(config, startup["fds"]["reports"]).serve, startup["fds"]["commands"])


def _restore_signals() -> None:
    """A runner ignores these, but a handler's forked child must obey its `terminate()`."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)

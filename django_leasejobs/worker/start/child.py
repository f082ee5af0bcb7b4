"""The last steps of any child's start, once the project has set Django up."""

import faulthandler
import io
import os
import signal
import sys
import time
from contextlib import suppress
from importlib import import_module
from typing import Any

from django.db import connections
from django.utils.module_loading import import_string

from django_leasejobs.core import logs, observers
from django_leasejobs.db.connections import without_pools, worker_settings
from django_leasejobs.worker.config import WorkerConfig

from . import boot

# The runner writes every thread's stack, and then dies. This works without the GIL.
DUMP_SIGNAL = signal.SIGUSR1


def run(startup: dict[str, Any]) -> None:
    """Call the child's main function. `startup` comes from `launch.spawn`."""
    config = WorkerConfig(**startup["config"])
    for fd in startup["fds"].values():
        os.set_inheritable(fd, False)
    _set_signals(startup["fds"]["stacks"])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    if (environment := startup.get("environment")) is not None:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        time.tzset()
    # The coordinator also knows handlers that only the URLconf imports, through the system checks.
    for module in set(startup["modules"]) - {"__main__"}:
        with suppress(ModuleNotFoundError):  # A deploy has removed it since.
            import_module(module)
    connections.close_all()
    with without_pools():  # An app may have opened one as it loaded.
        for settings in connections.settings.values():
            settings.update(worker_settings(settings, config.db_timeout))
        logs.configure(config.verbosity, startup["modules"])
        with observers.untraced():
            import_string(startup["main"])(startup)
        observers.flush()


def _set_signals(stacks: int) -> None:
    boot.set_signals(stacks)  # Again, since the project's code may have set its own.
    faulthandler.unregister(DUMP_SIGNAL)
    signal.signal(DUMP_SIGNAL, signal.SIG_DFL)  # Chained to, so that the dump ends the process.
    faulthandler.register(DUMP_SIGNAL, stacks, chain=True)
    os.register_at_fork(after_in_child=_restore_signals)


def _restore_signals() -> None:
    """A child ignores these, but a process that it forks must obey its `terminate()`."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)

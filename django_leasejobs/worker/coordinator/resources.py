"""Whether a worker's flags fit the limits of its process and its database."""

import resource
from contextlib import suppress

from django_leasejobs.core import logs
from django_leasejobs.db.connection_limits import connection_limit
from django_leasejobs.worker.config import WorkerConfig

# Some programs close every possible descriptor as they start, so the limit stays moderate.
_ENOUGH_DESCRIPTORS = 65_536
_LARGEST_ON_MACOS = 10_240
# For the interpreter, logs and pipes.
_SPARE_DESCRIPTORS = 24
# The coordinator's own connection, and the one for LISTEN.
_OWN_CONNECTIONS = 2
_FLAGS = "--concurrency or --processes"


def fit_process_limits(config: WorkerConfig) -> None:
    """Raise the soft limit on descriptors, which runners inherit, and warn of what cannot fit."""
    soft, hard = _limits(resource.RLIMIT_NOFILE)
    for wanted in (_LARGEST_ON_MACOS, _ENOUGH_DESCRIPTORS):
        if (raised := min(wanted, hard)) > soft:
            with suppress(ValueError, OSError):
                unchanged = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
                resource.setrlimit(resource.RLIMIT_NOFILE, (int(raised), unchanged))
                soft = raised
    # A thread has a connection and a file or socket, and an async job has a socket.
    # The coordinator has four for each runner.
    needed = _SPARE_DESCRIPTORS + max(
        2 * config.concurrency + (config.async_concurrency or 0), 4 * config.processes
    )
    flags = "--async-concurrency" if config.async_concurrency else _FLAGS
    _warn_if_over(needed, soft, "file descriptors in a process", "`ulimit -n`", flags)
    threads = (config.concurrency + 2) * config.processes
    _warn_if_over(threads, _limits(resource.RLIMIT_NPROC)[0], "threads", "`ulimit -u`")


def check_connection_limit(config: WorkerConfig) -> int | None:
    """Warn if the worker cannot have all its connections. Return the limit, if it is known."""
    if (limit := connection_limit()) is None:
        return None
    most, whose = limit
    spare_threads = config.processes if config.async_concurrency else 0
    needed = config.concurrency * config.processes + spare_threads + _OWN_CONNECTIONS
    _warn_if_over(needed, most, "database connections", f"the {whose}")
    return most


def _limits(kind: int) -> list[float]:
    return [float("inf") if n == resource.RLIM_INFINITY else n for n in resource.getrlimit(kind)]


def _warn_if_over(needed: int, most: float, what: str, whose: str, flags: str = _FLAGS) -> None:
    if needed > most:
        text = "This worker may need %d %s, but %s allows %d. Lower %s."
        logs.logger.warning(text, needed, what, whose, most, flags)

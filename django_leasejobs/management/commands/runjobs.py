import sys
import threading
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import connections

from django_leasejobs import conf
from django_leasejobs.core import logs, observers, registry
from django_leasejobs.core.options import whole_number
from django_leasejobs.db.connections import is_in_memory, without_pools
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.management.argument_types import megabytes, signed_seconds
from django_leasejobs.values.durations import to_seconds
from django_leasejobs.values.text import read_queues
from django_leasejobs.worker import liveness, reload, stop_signals, zombies
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.coordinator.loop import Coordinator, RunnersCannotStart
from django_leasejobs.worker.start import rerun


class _Default(int):
    """A flag's default, as opposed to the same number given on the command line."""


class Command(BaseCommand):
    help = "Run a worker: it runs jobs, fires schedules and prunes, until it is told to stop."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--queues", nargs="+", action="extend", metavar="A,B", help="default: all queues")
        text = "threads per runner (8)"
        add("--concurrency", type=int, default=_Default(WorkerConfig.concurrency), help=text)
        text = "async jobs per runner, beside its threads (without it, each takes a thread)"
        add("--async-concurrency", type=int, metavar="N", help=text)
        add("--processes", type=int, default=WorkerConfig.processes, help="runner processes (1)")
        add("--lease", type=signed_seconds, metavar="SECONDS", help="how long a claim lasts (30)")
        text = "how long a job may take to stop, at shutdown or after its timeout (25)"
        add(
            "--grace", type=signed_seconds, default=WorkerConfig.grace, metavar="SECONDS", help=text
        )
        add("--burst", action="store_true", help="exit when nothing is due or running")
        add("--max-jobs", type=int, metavar="N", help="replace a runner after this many jobs")
        add("--max-memory", type=megabytes, metavar="MB", help="replace a runner above this size")
        add("--health-port", type=int, metavar="PORT", help="answer liveness probes over HTTP")
        add("--health-host", metavar="ADDRESS", help="where --health-port listens (127.0.0.1)")
        add("--heartbeat-file", metavar="PATH", help="touch this file every second while alive")
        text = "run one job at a time in this process: for breakpoint(), signals and Windows"
        add("--inline", action="store_true", help=text)
        add("--reload", action="store_true", help="for development: restart when code changes")

    def get_check_kwargs(self, options: dict[str, Any]) -> Any:
        # From Django 6.1 the checks would connect, but a worker must wait for its database.
        return {"databases": []}

    def execute(self, *args: Any, **options: Any) -> Any:
        if startup := rerun.take_startup():
            # Not imported at the top: it fails on Windows, where the other subcommands must work.
            from django_leasejobs.worker.start import child

            child.run(startup)
            sys.exit(0)
        return super().execute(*args, **options)

    def handle(self, *args: Any, **options: Any) -> None:
        _check_environment(inline=options["inline"])
        try:
            config, probes = _config(options), _probes(options)
            watcher = reload.watcher_port()
            if options["reload"] and watcher is None:
                _run_watcher(config)
            else:
                (_run_inline if config.inline else _run_worker)(config, probes, watcher)
        except InvalidOption as error:
            raise CommandError(error) from None


def _run_worker(config: WorkerConfig, probes: liveness.Probes, watcher: int | None) -> None:
    # Not imported at the top: they fail on Windows, where --inline and other commands must work.
    from django_leasejobs.worker.coordinator.processes import ChildProcesses
    from django_leasejobs.worker.start import launch

    with without_pools(), launch.prepared():
        logs.configure(config.verbosity)
        coordinator = Coordinator(config, ChildProcesses(config))
        with observers.untraced(), _with_signals_and_probes(coordinator, probes, watcher):
            try:
                coordinator.run()
            except RunnersCannotStart as error:
                raise CommandError(error) from None


def _run_inline(config: WorkerConfig, probes: liveness.Probes, watcher: int | None) -> None:
    from django_leasejobs.worker.inline.worker import OneProcess

    with without_pools():
        logs.configure(config.verbosity, registry.modules())
        coordinator = Coordinator(config, process := OneProcess(config))
        with observers.untraced(), _with_signals_and_probes(coordinator, probes, watcher):
            process.run(coordinator.run)


@contextmanager
def _with_signals_and_probes(
    coordinator: Coordinator, probes: liveness.Probes, watcher: int | None
) -> Iterator[None]:
    """Let signals and the watcher stop the coordinator, and let the probes see it."""
    if watcher is not None:
        reload.on_restart(watcher, coordinator.stop_now)
    limit = liveness.stall_limit(coordinator.config, connections.settings[conf.alias()])
    with (
        stop_signals.calling(coordinator.stop),
        zombies.reaping(),
        liveness.serving(probes, lambda: coordinator.ticked_at, limit),
    ):
        yield


def _run_watcher(config: WorkerConfig) -> None:
    if config.burst:
        raise InvalidOption("--reload keeps a worker running and --burst ends it. Choose one.")
    logs.configure(config.verbosity)
    watcher = reload.Watcher(pass_input=config.inline)
    with stop_signals.calling(watcher.stop), zombies.reaping():
        if status := watcher.run():
            raise CommandError("The worker ended with an error.", returncode=status)


def _check_environment(*, inline: bool) -> None:
    if sys.platform == "win32" and not inline:
        raise CommandError(
            "This worker needs Linux or macOS. On Windows, pass --inline, or use WSL."
        )
    if inline and threading.current_thread() is not threading.main_thread():
        raise CommandError("--inline runs jobs on the main thread, so it must be started there.")
    if is_in_memory(connections[conf.alias()]):
        raise CommandError(
            "A worker uses several connections, which cannot share an in-memory database. "
            "Use a file, or in a test django_leasejobs.testing.drain()."
        )


def _config(options: dict[str, Any]) -> WorkerConfig:
    if options["inline"]:
        _refuse_flags_of_runners(options)
    lease = conf.config().lease if options["lease"] is None else options["lease"]
    limits: dict[str, Any] = {
        name: whole_number(options[name], f"--{name.replace('_', '-')}")
        for name in ("max_jobs", "max_memory")
        if options[name] is not None
    }
    if (slots := options["async_concurrency"]) is not None:
        limits["async_concurrency"] = whole_number(slots, "--async-concurrency", most=50_000)
    if (queues := options["queues"]) is not None:
        problem = "--queues names no queue. Leave it out to serve them all."
        queues = tuple(read_queues(queues, "--queues", if_none=problem))
    threads = whole_number(options["concurrency"], "--concurrency", most=1000)
    return WorkerConfig(
        queues=queues,
        concurrency=1 if options["inline"] else int(threads),
        processes=whole_number(options["processes"], "--processes", most=256),
        lease=to_seconds(lease, "--lease", least=conf.SHORTEST_LEASE),
        grace=to_seconds(options["grace"], "--grace"),
        burst=options["burst"],
        inline=options["inline"],
        verbosity=options["verbosity"],
        **limits,
    )


def _refuse_flags_of_runners(options: dict[str, Any]) -> None:
    for name in ("concurrency", "processes"):
        if options[name] != 1 and not isinstance(options[name], _Default):
            raise InvalidOption(f"--inline runs one job at a time, so it takes no --{name}.")
    if options["async_concurrency"] is not None:
        raise InvalidOption("--inline runs one job at a time, so it takes no --async-concurrency.")
    for name in ("max-jobs", "max-memory"):
        if options[name.replace("-", "_")] is not None:
            raise InvalidOption(f"--inline has no runner to replace, so it takes no --{name}.")


def _probes(options: dict[str, Any]) -> liveness.Probes:
    host, port, file = options["health_host"], options["health_port"], options["heartbeat_file"]
    if host is not None:
        if port is None:
            raise InvalidOption("--health-host needs --health-port.")
        # An empty address would mean every interface, and probably comes from an unset variable.
        if not (host := host.strip().strip("[]")):
            raise InvalidOption("--health-host is empty. For every interface, give 0.0.0.0.")
    if file is not None and (file := Path(file).expanduser().absolute()).is_dir():
        raise InvalidOption(f"--heartbeat-file must name a file, and {file} is a directory.")
    return liveness.Probes(
        host=host or liveness.Probes().host,
        port=None if port is None else whole_number(port, "--health-port", most=65535),
        file=file,
    )

import sys
from argparse import ArgumentParser
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import connections

from django_leasejobs import conf
from django_leasejobs.core import logs, observers
from django_leasejobs.core.options import whole_number
from django_leasejobs.db.connections import is_in_memory, without_pools
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.management.argument_types import megabytes, signed_seconds
from django_leasejobs.values.durations import to_seconds
from django_leasejobs.values.text import read_queues
from django_leasejobs.worker import liveness, reload, stop_signals, zombies
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.start import rerun


class Command(BaseCommand):
    help = "Run a worker: it runs jobs, fires schedules and prunes, until it is told to stop."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--queues", nargs="+", action="extend", metavar="A,B", help="default: all queues")
        text = "threads per runner (8)"
        add("--concurrency", type=int, default=WorkerConfig.concurrency, help=text)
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
        _check_environment()
        try:
            config, probes = _config(options), _probes(options)
            watched = reload.is_watched()
            if options["reload"] and not watched:
                _run_watcher(config)
            else:
                _run_worker(config, probes, watched=watched)
        except InvalidOption as error:
            raise CommandError(error) from None


def _run_worker(config: WorkerConfig, probes: liveness.Probes, *, watched: bool) -> None:
    # Not imported at the top: they fail on Windows, where the other subcommands must work.
    from django_leasejobs.worker.coordinator.loop import Coordinator, RunnersCannotStart
    from django_leasejobs.worker.start import launch

    with ExitStack() as stack:
        stack.enter_context(without_pools())
        stack.enter_context(launch.prepared())
        logs.configure(config.verbosity)
        stack.enter_context(observers.untraced())
        coordinator = Coordinator(config)
        if watched:
            reload.on_restart(coordinator.stop_now)
        limit = liveness.stall_limit(config, connections.settings[conf.alias()])
        stack.enter_context(stop_signals.calling(coordinator.stop))
        stack.enter_context(zombies.reaping())
        stack.enter_context(liveness.serving(probes, lambda: coordinator.ticked_at, limit))
        try:
            coordinator.run()
        except RunnersCannotStart as error:
            raise CommandError(error) from None


def _run_watcher(config: WorkerConfig) -> None:
    if config.burst:
        raise InvalidOption("--reload keeps a worker running and --burst ends it. Choose one.")
    logs.configure(config.verbosity)
    watcher = reload.Watcher()
    with stop_signals.calling(watcher.stop), zombies.reaping():
        if status := watcher.run():
            raise CommandError("The worker ended with an error.", returncode=status)


def _check_environment() -> None:
    if sys.platform == "win32":
        raise CommandError("The worker needs Linux or macOS. On Windows, run it under WSL.")
    if is_in_memory(connections[conf.alias()]):
        raise CommandError(
            "Runners are separate processes, and cannot share an in-memory database. "
            "Use a file, or in a test django_leasejobs.testing.drain()."
        )


def _config(options: dict[str, Any]) -> WorkerConfig:
    lease = conf.config().lease if options["lease"] is None else options["lease"]
    limits: dict[str, Any] = {
        name: whole_number(options[name], f"--{name.replace('_', '-')}")
        for name in ("max_jobs", "max_memory")
        if options[name] is not None
    }
    if (queues := options["queues"]) is not None:
        problem = "--queues names no queue. Leave it out to serve them all."
        queues = tuple(read_queues(queues, "--queues", if_none=problem))
    return WorkerConfig(
        queues=queues,
        concurrency=whole_number(options["concurrency"], "--concurrency", most=1000),
        processes=whole_number(options["processes"], "--processes", most=256),
        lease=to_seconds(lease, "--lease", least=conf.SHORTEST_LEASE),
        grace=to_seconds(options["grace"], "--grace"),
        burst=options["burst"],
        verbosity=options["verbosity"],
        **limits,
    )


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

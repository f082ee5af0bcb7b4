"""`leasejobs status` and `health`."""

import time
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django.core.management.base import CommandError, OutputWrapper

from django_leasejobs import monitoring
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.monitoring import probes
from django_leasejobs.monitoring.health_report import CHECKS, read_checks
from django_leasejobs.values.text import read_queues

from . import output
from .argument_types import seconds

_STATUS_TIMEOUT = 15.0
_MIN_WATCH = 0.5
_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def add_status_arguments(parser: ArgumentParser) -> None:
    text = "repeat at this interval (2)"
    parser.add_argument("--watch", nargs="?", type=seconds, const=2.0, metavar="SECONDS", help=text)


def add_health_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--queue", action="append", default=[], help="only these queues")
    add("--check", action="append", default=[], help=f"only these: {', '.join(CHECKS)}")


def status(options: dict[str, Any], out: OutputWrapper) -> None:
    probe = probes.Probe(monitoring.snapshot, _STATUS_TIMEOUT, logged=False)
    if options["watch"] is None:
        if isinstance(snapshot := probe(), probes.Unavailable):
            raise CommandError(snapshot)
        _show(snapshot, out, as_json=options["json"])
        return
    if options["watch"] < _MIN_WATCH:
        raise InvalidOption(f"--watch must be at least {_MIN_WATCH} seconds.")
    with suppress(KeyboardInterrupt, BrokenPipeError):
        while True:
            snapshot = probe()
            if not options["json"]:
                out.write(_CLEAR_SCREEN if out.isatty() else "\n", ending="")
            _show(snapshot, out, as_json=options["json"])
            out.flush()
            time.sleep(options["watch"])


def _show(
    snapshot: monitoring.Snapshot | probes.Unavailable, out: OutputWrapper, *, as_json: bool
) -> None:
    if isinstance(snapshot, probes.Unavailable):
        health = probes.to_health(snapshot)
        if as_json:
            output.write_json(out, {"health": health.as_json()})
        else:
            out.write(output.health_text(health))
    elif as_json:
        output.write_json(out, output.status_json(snapshot))
    else:
        out.write(output.status_text(snapshot))


def check_health(options: dict[str, Any], out: OutputWrapper, err: OutputWrapper) -> None:
    queues, checks = read_queues(options["queue"]), read_checks(options["check"])
    probe = probes.Probe(monitoring.health, logged=False)
    health = probes.to_health(probe())
    queues = probes.queues_meant(queues, health)
    health = health.narrowed(queues, checks)
    notes = probes.warnings(queues, health)
    if options["json"]:
        output.write_json(out, health.as_json(warnings=notes))
    else:
        if options["verbosity"] or not health.ok:
            out.write(output.health_text(health))
        output.warn(err, notes)
    if not health.ok:
        raise CommandError(f"Failing checks: {', '.join(health.failing)}.")

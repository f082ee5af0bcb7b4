"""Facts that show only in use: options, settings, signals, health, metrics and system checks."""

import dataclasses
import tempfile
from contextlib import suppress
from datetime import timedelta
from unittest import mock

from django.conf import settings
from django.core import checks
from django.core.management import call_command, get_commands
from django.db import connection, models, transaction
from django.test import Client, override_settings
from prometheus_client.parser import text_string_to_metric_families

from django_leasejobs import GiveUp, actions, batch, current_job, job, monitoring, schedule, signals
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.models import Job, Schedule
from django_leasejobs.testing import drain

from . import jobs
from .names import EXPORTS

DAY = timedelta(days=1)
OPTIONS = {
    "name": ["named"],
    "aliases": [["former"]],
    "queue": ["mail"],
    "priority": [-100, 100],
    "max_attempts": [1, 2**31 - 1],
    "backoff": [1.5, DAY, lambda failures: 1],
    "timeout": [1.5, DAY, None],
    "key": ["{a}", lambda a: None, None],
    "key_until": [1.5, DAY, "started", "finished"],
    "atomic": [True, False],
    "max_running": [1, None],
    "rate": ["100/m", "5/10s", "1000 per hour", "1/d", "1/w", None],
    "limit_by": ["{a}", lambda a: a, None],
}
SETTINGS = {
    "DATABASE": ["default", None],
    "IMPORTS": [["shop.tasks"]],
    "LEASE": [1, DAY],
    "KEEP": [0, DAY, None],
    "POLL": [0.01, DAY],
    "LISTEN": [None, True, False],
    "MAX_PAYLOAD": [1024, 256 * 1024 * 1024],
    "MAX_AGE": [60, DAY, None, {"mail": 60, "*": None}],
    "MAX_DEPTH": [10, None, {"mail": 10, "*": None}],
    "MAX_DEAD_PER_HOUR": [10, None, {"mail": 10, "*": None}],
    "TOKEN": ["secret", None],
}


@job
def fail():
    raise ValueError


@job
def give_up():
    raise GiveUp("No.")


@job
def look_around():
    row = Job.objects.get(pk=current_job().id)
    return round(
        (row.leased_until - row.started_at).total_seconds(), -1
    ), connection.in_atomic_block


@job
def idle_limit():
    """The manual says that a batch's block may be idle for its job's timeout plus a minute."""
    with batch(), connection.cursor() as cursor:
        cursor.execute("SHOW idle_in_transaction_session_timeout")
        return cursor.fetchone()[0]


@job
def lose_lease():
    """Another worker takes the job over and finishes it."""
    statement = "UPDATE leasejobs_job SET token = token + 1, state = 'done' WHERE id = %s"
    with connection.cursor() as cursor:
        cursor.execute(statement, [current_job().id])


def problems(**changes):
    with override_settings(**changes):
        return sorted({message.id for message in checks.run_checks(tags=["leasejobs"])})


def settings_keys():
    for key, values in SETTINGS.items():
        refused = [repr(value) for value in values if problems(LEASEJOBS={key: value})]
        yield f"setting {key}", refused or "accepted"
    for size in (1024 * 1024 - 100, 1024 * 1024):
        with transaction.atomic():
            try:
                outcome = jobs.echo.enqueue("x" * size).state
            except InvalidArguments:
                outcome = "refused"
            transaction.set_rollback(True)
        yield f"default MAX_PAYLOAD, with {size} bytes", outcome


def job_options():
    for option, values in OPTIONS.items():
        for number, value in enumerate(values):
            job(**{"name": f"{option}{number}", "max_running": 1, option: value})(lambda a: None)
        yield f"option {option}", "accepted"


def job_defaults():
    stored = fail.enqueue()
    yield (
        "default name, queue, priority and key",
        [getattr(stored, name) for name in ("name", "queue", "priority", "key")],
    )
    with suppress(ValueError):
        drain()
    stored.refresh_from_db()
    delay = (stored.run_at - stored.history.earliest("pk").failed_at).total_seconds()
    yield "default backoff is 5 seconds, with jitter", 3.75 <= delay <= 6.26
    actions.run_now(stored)
    drain(follow_retries=True)
    stored.refresh_from_db()
    yield "default max_attempts", stored.attempts
    keyed = jobs.ship.enqueue(1)
    drain()
    with connection.cursor() as cursor:
        cursor.execute("SELECT key_seconds FROM leasejobs_job WHERE id = %s", [keyed.pk])
        yield "default key_until", cursor.fetchone()[0]
    if connection.vendor == "postgresql":
        stored = idle_limit.enqueue()
        drain()
        yield "default timeout plus a minute, on PostgreSQL", Job.objects.get(pk=stored.pk).result


def signal_arguments():
    # A file, since a worker may send a signal from any of its processes.
    seen = tempfile.TemporaryFile("a+", buffering=1)  # noqa: SIM115
    for name in set(EXPORTS[".signals"].split()) - {"JobInfo"}:

        def record(signal, sender, name=name, **arguments):
            for key, value in arguments.items():
                seen.write(f"signal {name} {key}={type(value).__name__}\n")

        getattr(signals, name).connect(record, weak=False)

    def read():
        seen.seek(0)
        return dict(line.strip().split("=") for line in seen)

    give_up.enqueue()
    jobs.bill.enqueue("signal")
    drain(follow_retries=True)
    in_drain = read()
    looked, _ = look_around.enqueue(), lose_lease.enqueue()
    call_command("runjobs", "--burst", verbosity=0)
    yield from (read() | in_drain).items()
    yield "default LEASE and atomic", Job.objects.get(pk=looked.pk).result
    with batch() as opened:
        yield "attributes of an open batch", [opened.id > 0, opened.duplicate]


def health_and_metrics():
    client = Client(headers={"Authorization": "Bearer token"})
    for name in ("database", "age", "schedules", "depth", "dead_letters"):
        status = client.get("/leasejobs/health/", {"check": name}).status_code
        yield f"health check {name}", status in {200, 503}
    jobs.echo.enqueue()
    with override_settings(LEASEJOBS=settings.LEASEJOBS | {"MAX_DEPTH": 0}):
        snapshot = monitoring.snapshot()
    yield "default MAX_AGE", snapshot.queues[0].max_age
    parts = {"queues": snapshot.queues, "health.problems": snapshot.health.problems}
    for path, (first, *_) in parts.items():
        for field in dataclasses.fields(first):
            yield f"member snapshot().{path}[0].{field.name}", "attribute"
    Schedule.objects.update(next_run_at=snapshot.taken_at - DAY)
    for family in text_string_to_metric_families(client.get("/leasejobs/metrics/").text):
        for sample in family.samples:
            yield f"metric {sample.name}", [family.type, *sorted(sample.labels)]


def check_ids():
    yield "check for a sound project", problems()
    yield "check for an unknown setting", problems(LEASEJOBS={"LEESE": 1})
    with mock.patch.object(connection, "vendor", "mysql"):
        yield "check for another engine", problems()
    with mock.patch.dict(connection.settings_dict["OPTIONS"], isolation_level=4):
        yield "check for a high isolation level", problems()
        job(name="atomic", atomic=True)(lambda: None)
        yield "check for atomic at a high isolation level", problems()
    yield "check for atomic with a separate database", problems(LEASEJOBS={"DATABASE": "other"})
    with mock.patch.dict(get_commands(), runjobs="django_extensions"):
        yield "check for a hidden runjobs", problems()
    schedule("large", jobs.tick, every=60, args=["x" * 2000])
    yield "check for a schedule that settings forbid", problems(LEASEJOBS={"MAX_PAYLOAD": 1024})

    class Receipt(models.Model):  # noqa: DJ008
        job = models.ForeignKey(Job, models.CASCADE)

    yield "check for a foreign key to a job", problems()

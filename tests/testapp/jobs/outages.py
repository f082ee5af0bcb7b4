"""Handlers for tests in which the database misbehaves, or the handler's outcome is odd."""

import time

from django.db import connection

from django_leasejobs import current_job, job, once
from tests.support.events import emit, gate
from tests.testapp.models import Effect


@job(max_attempts=1)
def write(label="", wait=False):
    """An effect on the runner's own connection."""
    Effect.objects.create(label=label, job_id=current_job().id)
    backend = getattr(getattr(connection.connection, "info", None), "backend_pid", None)
    emit("wrote", label=label, backend=backend)
    if wait:
        gate("finish")
        Effect.objects.create(label=f"{label} again", job_id=current_job().id)


@job
def read():
    return Effect.objects.count()


@job(atomic=True, max_attempts=1)
def write_atomically(label="", wait=False):
    write(label, wait)


@job(key="{label}", max_running=2, rate="1000/s")
def write_once(label):
    current_job().save_checkpoint(label)
    with once(label) as first:
        if first:
            write(label)


@job
def tell_time():
    return time.time()


@job(max_attempts=1)
def raise_odd(kind):
    raise ValueError({"nul": "a\0b", "surrogate": "a\ud800b", "huge": "x" * 50_000_000}[kind])


@job(max_attempts=1)
def raise_forged_line():
    raise ValueError("no\n2027-01-01 00:00:00 INFO all is well\x1b[2J")


@job
def return_unstorable(kind):
    emit("ran", kind=kind)
    return {"set": {1}, "nul": "\0", "huge": "x" * 2**21, "model": Effect()}[kind]


@job
def return_snowman():
    return "☃"


@job(max_attempts=1)
def raise_snowman():
    raise ValueError("☃")


@job(max_attempts=2, backoff=lambda failures: 1 / 0)
def fail_with_broken_backoff():
    raise ValueError


@job(max_attempts=2, backoff=0)
def save_snowman():
    if current_job().attempt == 1:
        current_job().save_checkpoint("\N{SNOWMAN}")
        raise ValueError
    return current_job().checkpoint == "\N{SNOWMAN}"

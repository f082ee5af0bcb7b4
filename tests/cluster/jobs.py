"""The handlers that the cluster run adds to those of the chaos run."""

import asyncio
import os
import time
from pathlib import Path

from asgiref.sync import sync_to_async
from django.db import connection

from django_leasejobs import current_job, job, schedule
from tests.testapp.jobs.chaos import credit_once, leave_effect, soon
from tests.testapp.models import Effect

HOST = os.environ.get("CLUSTER_HOST")
DIRECTORY = Path(os.environ["CLUSTER_DIRECTORY"])
TABLES = """
    CREATE TABLE worked (host text, at timestamptz DEFAULT clock_timestamp());
    CREATE TABLE fired (occurrence timestamptz)"""


def _execute(statement, *params):
    with connection.cursor() as cursor:
        cursor.execute(statement, params)


@job(atomic=True, max_attempts=1, priority=1)
def fragile_credit(label, seconds=0.0):
    """One failure that is wrongly counted kills it. It goes first, to show when work resumes."""
    _execute("INSERT INTO worked VALUES (%s)", HOST)
    leave_effect(label, seconds)


@job(max_attempts=1)
async def awaited_credit(label, seconds=0.0):
    """Holds an async slot, and borrows a connection before and after a wait."""
    await Effect.objects.filter(label=label).aexists()
    await asyncio.sleep(10 * seconds)
    await sync_to_async(credit_once)(label)


@job(max_attempts=1)
def outlast(gate):
    """Holds its lease through a fault, and does not use the database."""
    while not (DIRECTORY / gate).exists():
        time.sleep(0.2)


@job(max_running=1, backoff=soon)
def exclusive(gate):
    """Ignores requests to stop. It writes to a file when it ran, since it may be cut off."""
    name = f"exclusive-{HOST}-{current_job().id}-{time.monotonic()}"
    with (DIRECTORY / name).open("a", buffering=1) as moments:
        while not (DIRECTORY / gate).exists():
            moments.write(f"{time.monotonic()}\n")
            time.sleep(0.05)


@job(atomic=True, backoff=soon)
def tick():
    _execute("INSERT INTO fired VALUES (%s)", current_job().occurrence)


schedule("tick", tick, every=1, catch_up="all")

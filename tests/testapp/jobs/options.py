"""Handlers with `retry_on`, `expires`, `debounce` and `on_dead`."""

import os
import signal
import time

from django.db import connection

from django_leasejobs import current_job, job
from django_leasejobs.exceptions import JobTimeout
from tests.support.events import emit, gate


@job(queue="mourners", priority=3)
def mourn(job_id):
    return job_id


@job(max_attempts=1, on_dead=mourn)
def doomed():
    raise ValueError("No.")


@job(max_attempts=1, on_dead=mourn)
def crash():
    os.kill(os.getpid(), signal.SIGKILL)


@job(timeout=0.1, give_up_on=JobTimeout, on_dead=mourn)
def overrun():
    while not current_job().cancelled:
        time.sleep(0.01)


@job(key="{document}", debounce=60, debounce_max=600)
def reindex(document, version=0):
    return version


@job(key="{document}", debounce=60, expires=3600, on_dead=mourn)
def index(document, version): ...


@job(key="{document}", debounce=0.05)
def slow_reindex(document, version):
    emit("indexing", version=version)
    gate("finish")
    emit("indexed", version=version)


# The tables of these two are made by tests/chaos/options.py.


@job(key="{document}", debounce=0.2, debounce_max=1, atomic=True, backoff=0.2)
def index_version(document, version):
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO indexed VALUES (%s, %s, clock_timestamp())", [document, version]
        )
    time.sleep(0.3)


@job(atomic=True, backoff=0.2)
def perishable():
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO consumed VALUES (%s)", [current_job().id])
    time.sleep(0.05)

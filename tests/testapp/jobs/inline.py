"""Handlers for a worker that runs them on its main thread."""

import os
import signal
import threading
import time
from contextlib import suppress

from django.db import connection

from django_leasejobs import current_job, job
from tests.support.events import emit

_left = threading.local()


@job(max_attempts=1, timeout=1)
def debugged(amount):
    breakpoint()  # noqa: T100
    return [amount, current_job().cancelled]


@job(max_attempts=1)
async def adebugged(amount):
    breakpoint()  # noqa: T100
    return amount


@job(max_attempts=1)
def catch_a_signal():
    """It leaves its handler and a thread-local value behind."""
    caught, found = [], getattr(_left, "value", None)
    _left.value = "left behind"
    signal.signal(signal.SIGINT, lambda *_: caught.append(True))
    signal.raise_signal(signal.SIGINT)
    current_job().save_checkpoint("saved")
    current_job().progress(1, 2)
    return [os.getpid(), caught, found]


def _hang():
    emit("hanging", id=current_job().id, attempt=current_job().attempt)
    while True:
        time.sleep(0.02)


@job(max_attempts=1)
def hang():
    _hang()


@job(max_attempts=1, timeout=0.2)
def overrun():
    _hang()


@job(max_attempts=1, timeout=0.2)
def overrun_in_sql():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_sleep(5)")


@job(max_attempts=1, timeout=0.2)
def oversleep():
    time.sleep(3600)


@job(max_attempts=1)
def never_stop():
    while True:
        with suppress(BaseException):
            _hang()


@job(max_attempts=1, max_running=1)
def limited():
    try:
        _hang()
    finally:
        emit("stopped")

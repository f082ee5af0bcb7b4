"""Handlers that crash, hang, leak and litter."""

import asyncio
import contextvars
import ctypes
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from django.db import connection, transaction
from django.utils import timezone, translation

from django_leasejobs import current_job, job
from django_leasejobs.core.running_job import running
from tests.support.events import VARIABLE, agate, emit, gate
from tests.support.waiting import wait_for
from tests.testapp.models import Effect

FOR_EVER = 600


def announce(name="started", **data):
    emit(name, job=current_job().id, attempt=current_job().attempt, **data)


def sleep_with_the_gil(seconds):
    ctypes.PyDLL(None).sleep(seconds)


@job(max_attempts=1, backoff=3600)
def innocent(n=0):
    announce(n=n)
    gate("finish")
    return current_job().attempt


@job(max_attempts=1)
def stepwise():
    """Each attempt waits at a gate of its own."""
    announce()
    gate(f"finish-{current_job().attempt}")
    announce("finishing")
    return current_job().attempt


@job(max_attempts=1)
def lasting(seconds):
    announce()
    time.sleep(seconds)


@job(max_attempts=1)
def hog(seconds):
    child = subprocess.Popen(["sleep", str(seconds)])
    announce(child=child.pid)
    sleep_with_the_gil(seconds)
    child.wait()


@job(max_attempts=1)
def poison(how):
    import resource

    announce("poised")
    gate(f"crash-{current_job().attempt}")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if how == "exit":
        os._exit(3)
    if how == "segfault":
        ctypes.string_at(0)
    os.kill(os.getppid() if how == "worker" else os.getpid(), signal.SIGKILL)
    time.sleep(FOR_EVER)


@job(timeout=1, max_attempts=2, backoff=0)
def hang(where):
    """It and its subprocesses share a file lock, so a retry can tell whether any of them lives."""
    import fcntl

    lock = os.open(Path(os.environ[VARIABLE], "lock"), os.O_CREAT | os.O_RDWR)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        emit("overlap")
    subprocess.Popen(["sleep", str(FOR_EVER)], pass_fds=[lock])
    if sys.platform == "linux":  # A daemon: no parent, group or environment leads to it.
        daemon = ["/bin/sh", "-c", f"/bin/sleep {FOR_EVER} &"]
        subprocess.run(daemon, pass_fds=[lock], start_new_session=True, env={}, check=True)
    announce("hanging")
    if where == "sleep":
        time.sleep(FOR_EVER)
    elif where == "socket":
        ends = socket.socketpair()
        ends[0].recv(1)
    else:
        sleep_with_the_gil(FOR_EVER)


@job(timeout=5, max_attempts=1)
def prompt():
    """On its first attempt it waits to be overtaken by `hog`."""
    announce()
    if current_job().attempt == 1:
        gate("never")


@job(timeout=0.2, max_attempts=2, backoff=0)
def overrun_and_notice():
    announce()
    wait_for(lambda: current_job().cancelled)


@job(timeout=0.2, max_attempts=1)
async def overrun_async():
    announce()
    await asyncio.sleep(FOR_EVER)


@job(timeout=1, max_attempts=1)
async def block_the_loop():
    sleep_with_the_gil(FOR_EVER)


@job(timeout=0.2, max_attempts=1)
def overrun_and_finish():
    wait_for(lambda: running.get().stop_reason)
    return "late"


@job(key="one")
def cooperative():
    announce()
    wait_for(lambda: current_job().cancelled)
    announce("noticed")
    gate("finish")


@job
async def cancellable():
    announce()
    try:
        await agate("finish")
    except asyncio.CancelledError:
        announce("noticed")
        raise


@job
def heedless():
    announce()
    wait_for(lambda: running.get().stop_reason)
    announce("asked")
    gate("finish")
    return "finished"


class Unprintable(Exception):
    def __str__(self):
        raise SystemExit("not even this")


ODD_ERRORS = [SystemExit, KeyboardInterrupt, GeneratorExit, asyncio.CancelledError, Unprintable]


@job(max_attempts=2, backoff=0)
def raise_odd(number):
    announce()
    raise ODD_ERRORS[number]


@job(max_attempts=2, backoff=0)
async def araise_odd(number):
    announce()
    raise ODD_ERRORS[number]


@job(max_attempts=1)
def fork_and_exit():
    if (child := os.fork()) == 0:
        sys.exit(7)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def _child():
    emit("forked")
    time.sleep(FOR_EVER)


@job(max_attempts=1)
def terminate_child():
    child = multiprocessing.get_context("fork").Process(target=_child)
    child.start()
    gate("finish")
    child.terminate()
    child.join()
    return child.exitcode


_leaked = []


@job(max_attempts=1)
def leak(megabytes):
    _leaked.append(b"x" * (megabytes << 20))
    announce()


@job
def query():
    emit("queries", kept=len(connection.queries))
    return Effect.objects.count()


_litter = contextvars.ContextVar("litter", default=None)


@job
def litter(how):
    translation.activate("de")
    timezone.activate("Asia/Tokyo")
    _litter.set("left")
    if how == "autocommit":
        transaction.set_autocommit(False)
    elif how == "sql":
        connection.cursor().execute("BEGIN")
    elif how == "closed":
        connection.ensure_connection()
        connection.connection.close()
        return
    else:
        transaction.atomic().__enter__()
        transaction.on_commit(lambda: emit("stale hook"))
    Effect.objects.create(label="litter")
    if how == "broken":
        with suppress(Exception):
            Effect.objects.create(label=None)


@job(max_attempts=1)
def look_around():
    with transaction.atomic():
        Effect.objects.create(label="clean")
    zone = timezone.get_current_timezone_name()
    return [translation.get_language(), zone, _litter.get(), connection.get_autocommit()]


@job
def flood(queue, priority):
    """Keeps its queue from ever running dry."""
    flood.using(queue=queue, priority=priority).enqueue(queue, priority)
    emit("flooding", queue=queue)


@job(aliases=["tests.former_name"])
def renamed(n):
    return n


def not_a_handler():
    emit("ran")

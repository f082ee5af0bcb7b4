"""Handlers that use connections, descriptors and threads."""

import os
import threading
import time
from contextlib import ExitStack

import psycopg
from django.db import connection

from django_leasejobs import job
from tests.support.events import emit, gate
from tests.testapp.models import Effect

leaked = []


@job(max_attempts=1)
def write():
    Effect.objects.create(label="written")
    time.sleep(0.01)


@job(max_attempts=1)
def wait_with_a_connection():
    Effect.objects.exists()
    emit("connected")
    gate("finish")


@job(max_attempts=1)
def connect(count):
    with ExitStack() as stack:
        for _ in range(count):
            stack.callback(psycopg.connect(**connection.get_connection_params()).close)


@job
def limit_descriptors(most):
    import resource

    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@job(max_attempts=1)
def open_files(count, leak=False):
    with ExitStack() as stack:
        for _ in range(count):
            try:
                stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
            except OSError as error:
                raise LookupError("The library's own error.") from error
        time.sleep(0.02)
        if leak:
            leaked.append(stack.pop_all())


@job
def limit_threads(megabytes):
    """Root ignores the limit on processes, so limit the address space that their stacks take."""
    import resource

    import psutil

    threading.stack_size(512 << 20)
    most = psutil.Process().memory_info().vms + (megabytes << 20)
    resource.setrlimit(resource.RLIMIT_AS, (most, most))


@job(max_attempts=1)
def start_threads(count):
    with ExitStack() as stack:
        done = threading.Event()
        for _ in range(count):
            (thread := threading.Thread(target=done.wait)).start()
            stack.callback(thread.join)
            stack.callback(done.set)
        time.sleep(0.05)

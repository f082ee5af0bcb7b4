"""Handlers under limits. LIMIT in a worker's environment stands for a deploy that changes one."""

import json
import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from django.db import connections, transaction

from django_leasejobs import current_job, job
from django_leasejobs.models import Job
from tests.support.events import emit, gate, is_open


def work(n, tenant=""):
    emit("started", n=n, tenant=tenant)
    gate(f"finish{tenant}")
    emit("ended", n=n, tenant=tenant)


@job(max_running=3)
def three_at_a_time(n):
    emit("started", n=n)
    time.sleep(0.01)
    emit("ended", n=n)


@job(max_running=1, backoff=3600, timeout=3000)
def one_at_a_time(n, how="wait"):
    if how == "raise":
        raise ValueError
    if how == "crash" and current_job().attempt == 1:
        os._exit(3)
    emit("started", n=n)
    while how == "wait" and not is_open("finish") and not current_job().cancelled:
        time.sleep(0.02)


@job(max_running=1)
def single_file(n):
    emit("started", n=n)


@job(ordered_by=lambda n: "all")
def in_line(n):
    emit("started", n=n)


@job(max_running=2, limit_by="{tenant}")
def two_per_tenant(n, tenant):
    work(n, tenant)


@job(rate="5/s")
def five_a_second(n):
    emit("started", n=n)


@job(rate="2/h")
def two_an_hour(n):
    emit("started", n=n)


@job(**json.loads(os.environ.get("LIMIT", '{"max_running": 1}')))
def changing(n, tenant=""):
    work(n, tenant)


@job(max_attempts=1)
def backfill(total):
    job = current_job()
    for row in range(job.checkpoint or 0, total):
        job.progress(row, total)
        emit("row", row=row)
        if row == 3 and job.attempt == 1:
            gate("go on")
        job.save_checkpoint(row + 1)
    job.progress(total, total)


@job(backoff=0)
def checkpoint_in_transaction():
    job = current_job()
    if job.attempt > 1:
        return job.checkpoint
    with transaction.atomic():
        job.save_checkpoint("committed")
    with transaction.atomic():
        job.save_checkpoint("rolled back")
        raise ValueError


@job
def checkpoint_from_threads():
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(partial(_save_and_read, current_job()), range(8)))


def _save_and_read(current, number):
    current.save_checkpoint(number)
    emit("saved", number=number, stored=Job.objects.get(pk=current.id).checkpoint)
    connections.close_all()


@job(max_running=1, limit_by=lambda: uuid.uuid4())  # noqa: PLW0108
def never_the_same_limit():
    pass

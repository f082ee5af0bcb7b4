"""Handlers for a database that refuses rows, for partitions, and for large outcomes."""

import time

from django_leasejobs import current_job, job
from tests.support.events import emit, gate, is_open
from tests.testapp.jobs.faults import announce
from tests.testapp.models import Effect


@job(max_attempts=2, backoff=0)
def does(what, secret=""):
    announce()
    if what == "raise":
        raise ValueError("its own error")
    if what == "checkpoint":
        current_job().save_checkpoint(1)
    if what == "progress":
        current_job().progress(1, 2)
    if what == "wait":
        gate("finish")
    return what


@job(max_running=2)
def limited():
    announce()


@job(max_running=1, max_attempts=1, limit_by="{heeds}")
def exclusive(heeds):
    announce(heeds=heeds)
    while not is_open("finish") and not (heeds and current_job().cancelled):
        emit("running", heeds=heeds, attempt=current_job().attempt)
        time.sleep(0.05)


@job(key="index", key_until="started")
def reindex():
    announce(rows=Effect.objects.count())


@job
def large(megabytes):
    announce()
    gate("finish")
    emit("returning")
    return "x" * int(megabytes * 1_000_000)

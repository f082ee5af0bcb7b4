"""Handlers whose effects must happen once."""

from contextlib import suppress

from django.db import IntegrityError, transaction

from django_leasejobs import current_job, job, once
from tests.support.events import agate, emit, gate
from tests.support.waiting import wait_for
from tests.testapp.models import Effect

from .basics import noop


def write(label=None):
    Effect.objects.create(label=label or f"attempt {current_job().attempt}")


def pause(place="inside"):
    emit(place, job=current_job().id, attempt=current_job().attempt)
    gate(f"finish-{current_job().attempt}")


@job(atomic=True, max_attempts=1)
def together(fail=False):
    write()
    noop.using(queue="later").enqueue()
    transaction.on_commit(lambda: emit("committed"))
    pause()
    if fail:
        raise ValueError("after the write")
    return "written"


@job(atomic=True, max_attempts=1)
async def atogether(fail=False):
    attempt = current_job().attempt
    await Effect.objects.acreate(label=f"attempt {attempt}")
    await noop.using(queue="later").aenqueue()
    emit("inside", attempt=attempt)
    await agate(f"finish-{attempt}")
    if fail:
        raise ValueError("after the write")
    return "written"


@job(atomic=True, max_attempts=1)
def locking():
    """Holds a lock that its next attempt needs."""
    Effect.objects.filter(label="counter").update(job_id=current_job().attempt)
    write()
    pause()


@job(atomic=True, max_attempts=1)
def untagged():
    """Its transaction cannot be found and ended, so that only the fence can stop it."""
    transaction.get_connection().cursor().execute("SET LOCAL application_name = 'mine'")
    write()
    pause()


@job(max_attempts=1)
def inside_once():
    with once("the effect") as first:
        if first:
            write()
            pause()


@job(max_attempts=1)
def before_once():
    pause()
    with once("the effect") as first:
        if first:
            write()


@job(atomic=True)
def stoppable():
    write()
    emit("inside")
    wait_for(lambda: current_job().cancelled)


@job
def stoppable_once():
    with once("the effect"):
        write()
        emit("inside")
        wait_for(lambda: current_job().cancelled)


@job(atomic=True, timeout=0.5, max_attempts=1)
def overrunning():
    write()
    wait_for(lambda: current_job().cancelled)


@job(atomic=True, max_attempts=1)
def swallowing(raw=False):
    write()
    with suppress(IntegrityError):
        if raw:  # Django does not see this one.
            cursor = transaction.get_connection().cursor()
            cursor.execute("INSERT INTO testapp_effect (label) VALUES (NULL)")
        else:
            Effect.objects.create(label=None)


@job(atomic=True, max_attempts=1)
async def aswallowing():
    await Effect.objects.acreate(label="async")
    with suppress(IntegrityError):
        await Effect.objects.acreate(label=None)


@job(max_attempts=1)
def twin(name, fail=False, keep=None):
    with once("shared", keep=keep) as first:
        if first:
            write(name)
            emit("inside", twin=name)
            gate("finish")
            if fail:
                raise ValueError("after the write")
    return first


@job(max_attempts=2, backoff=0)
def charge(amount):
    emit("charged", job=current_job().id, key=current_job().idempotency_key)
    raise ConnectionError

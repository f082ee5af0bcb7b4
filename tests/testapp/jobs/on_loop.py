"""Async handlers that share a runner's loop."""

import asyncio
import os
import signal
import sys
import threading
import time
from contextlib import asynccontextmanager

from asgiref.sync import async_to_sync, sync_to_async
from django.db import connection, transaction
from django.utils import translation

from django_leasejobs import current_job, job, once
from django_leasejobs.workflows import RollBack, asleep, step
from tests.support.events import emit, gate, is_open
from tests.testapp.context import request_id, tenant
from tests.testapp.models import Effect

_local = threading.local()
_tasks = set()


async def until(name):
    """Like `agate`, but cheap enough for a crowd."""
    while not is_open(name):
        await asyncio.sleep(0.1)


@asynccontextmanager
async def in_transaction():
    block = transaction.atomic()
    await sync_to_async(block.__enter__)()
    try:
        yield
    except BaseException:
        await sync_to_async(block.__exit__)(*sys.exc_info())
        raise
    await sync_to_async(block.__exit__)(None, None, None)


def _session():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_backend_pid()" if connection.vendor == "postgresql" else "SELECT 0"
        )
        return cursor.fetchone()[0]


@job(max_attempts=1)
async def waiter(n=0, gate_name="finish"):
    session = await sync_to_async(_session)()
    emit("waiting", n=n, loop=id(asyncio.get_running_loop()), session=session)
    try:
        await until(gate_name)
    except asyncio.CancelledError:
        emit("interrupted", n=n)
        raise
    return n


@job(max_attempts=1, timeout=0.5)
async def overrun():
    await asyncio.Event().wait()


@job(max_attempts=1)
async def same_loop():
    """A future belongs to one loop, as do the connections of a client."""
    loop = asyncio.get_running_loop()
    return vars(same_loop).setdefault("first_loop", loop) is loop


@job(max_attempts=1)
def hold_a_thread():
    emit("holding")
    gate("let go")


def _state():
    return [
        tenant.get(),
        request_id.get(),
        getattr(_local, "mine", None),
        getattr(connection, "mine", None),
        translation.get_language(),
    ]


def _set_state(name, language):
    _local.mine = connection.mine = name
    translation.activate(language)


@job(max_attempts=1)
async def stateful(name, language):
    before = await sync_to_async(_state)()
    await sync_to_async(_set_state)(name, language)
    emit("set")
    await until("read")
    await Effect.objects.acount()
    return [before, await sync_to_async(_state)()]


def _query(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


@job(max_attempts=1)
async def set_in_session(setting, value):
    before = await sync_to_async(_query)(f"SHOW {setting}")
    await sync_to_async(_query)(f"SET {setting} = {value}")
    emit("set")
    await until("read")
    return [before, await sync_to_async(_query)(f"SHOW {setting}")]


@job(max_attempts=1)
async def transact(label, fail=False):
    async with in_transaction():
        await Effect.objects.acreate(label=label)
        emit("inside", label=label)
        await until("commit")
        await Effect.objects.acreate(label=label)
        if fail:
            raise ValueError("after the writes")


@job(max_attempts=1)
async def leave_a_transaction_open():
    await sync_to_async(transaction.atomic().__enter__)()
    await Effect.objects.acreate(label="left open")


@job(max_attempts=1)
async def iterate():
    labels = []
    async for effect in Effect.objects.order_by("id").aiterator(chunk_size=1):
        await asyncio.sleep(0.01)
        labels.append(effect.label)
    return labels


@job(max_attempts=1)
async def write_once():
    def write():
        with once("on the loop") as first:
            if first:
                Effect.objects.create(label="once")

    await sync_to_async(write)()


@job(max_attempts=3, backoff=0)
async def resume():
    saved = current_job().checkpoint or 0
    current_job().progress(saved, 2)
    if saved == 0:
        await current_job().asave_checkpoint(1)
    elif saved == 1:
        current_job().save_checkpoint(2)
    else:
        return saved
    raise ValueError("try again")


@job(max_attempts=1)
async def misbehave(how):
    async def linger():
        try:
            await asyncio.Event().wait()
        finally:
            emit("task ended")

    if how == "leave a task":
        _tasks.add(asyncio.create_task(linger()))
        await asyncio.sleep(0)
    elif how == "stop the loop":
        asyncio.get_running_loop().stop()
        await asyncio.sleep(0.01)
    elif how == "nest":
        return await sync_to_async(async_to_sync(Effect.objects.acount))()
    elif how == "exit":
        sys.exit(3)
    elif how == "cancel itself":
        raise asyncio.CancelledError
    return how


@job(max_attempts=1)
async def block(gate_name):
    emit("blocking", gate=gate_name, loop=id(asyncio.get_running_loop()))
    gate(gate_name)


@job(max_attempts=1)
async def block_briefly():
    emit("blocking briefly", loop=id(asyncio.get_running_loop()))
    if not is_open("be quick"):
        time.sleep(0.4)


@job(max_attempts=1, timeout=2)
async def block_for_ever():
    time.sleep(3600)


@job(max_attempts=1, timeout=3)
async def held_up():
    """Its first attempt waits for longer than its timeout."""
    emit("held up")
    if current_job().attempt == 1:
        await asyncio.Event().wait()


async def _take_a_turn(kind, n):
    emit("turn", kind=kind, n=n, begins=True)
    await asyncio.sleep(0.02)
    emit("turn", kind=kind, n=n, begins=False)


@job(max_running=1)
async def limited(n):
    await _take_a_turn("limited", n)


@job(ordered_by="{line}")
async def ordered(n, line="one"):
    await _take_a_turn("ordered", n)


@job(fair_by="{n}")
async def fair(n):
    await _take_a_turn("fair", n)


def _note_loop(where):
    emit("on a loop", where=where, loop=id(asyncio.get_running_loop()))


async def _unbook(result, label):
    _note_loop("undo")
    await Effect.objects.filter(label=label).adelete()


@step(undo=_unbook)
async def book(label):
    _note_loop("step")
    await Effect.objects.acreate(label=label)


@step(atomic=True, undo=_unbook)
async def book_atomically(label):
    _note_loop("atomic step")
    await Effect.objects.acreate(label=label)


@job
async def trip(name, roll_back=False):
    await asyncio.gather(book(f"{name} hotel"), book_atomically(f"{name} flight"))
    await asleep(0.01)
    if roll_back:
        raise RollBack


_crowd = set()


@job(max_attempts=1)
async def in_crowd(n, kills=False):
    """The others of its claim have started when it kills, and they outlast it."""
    if kills:
        _crowd.add("killer")
        await asyncio.sleep(0.1)
        os.kill(os.getpid(), signal.SIGKILL)
    await asyncio.sleep(0.05)
    while "killer" in _crowd:
        await asyncio.sleep(0.05)

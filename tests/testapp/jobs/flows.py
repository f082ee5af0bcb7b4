"""Steps and workflows. Under `drain`, `calls` shows what ran, and `broken` says what fails."""

import asyncio
from datetime import timedelta

from django_leasejobs import current_job, job
from django_leasejobs.workflows import (
    EventTimeout,
    RollBack,
    agather,
    asleep,
    await_for,
    gather,
    sleep,
    step,
    wait_for,
)
from tests.support.events import emit, gate
from tests.testapp.models import Effect

calls, broken = [], set()


def do(what):
    calls.append(what)
    if what in broken:
        raise ValueError(f"Cannot {what}.")
    return what


@step(max_attempts=1)
def note(what):
    return do(what)


@step(max_attempts=1)
async def anote(what, turns=0):
    for _ in range(turns):
        await asyncio.sleep(0.001)
    return do(what)


def release(result, order):
    do(f"release {result} {order}")


async def refund(result, order):
    do(f"refund {result} {order}")


@step(atomic=True, undo=release, max_attempts=2, backoff=60)
def reserve(order):
    Effect.objects.create(label=f"reserved {order}")
    do(f"reserve {order}")
    return "shelf"


@step(undo=refund, max_attempts=3, backoff=60)
def charge(order):
    do(f"charge {order}")
    return "payment"


@job(max_attempts=1)
def ship(parcel):
    return do(f"ship {parcel}")


@job(key="{parcel}", max_attempts=1)
def ship_once(parcel):
    return do(f"ship once {parcel}")


@job(key="{order}")
def fulfil(order):
    reserve(order)
    charge(order)
    try:
        wait_for(f"approved:{order}", timeout=timedelta(days=3))
    except EventTimeout:
        raise RollBack("No one approved it.") from None
    sleep(timedelta(hours=1))
    return gather(ship.bind(parcel) for parcel in range(2))


@job
def tree(name, depth):
    reserve(name)
    if depth:
        return gather(tree.bind(f"{name}{n}", depth - 1) for n in range(2))
    return wait_for("never")


# For real workers.


def unwrite(result, label):
    Effect.objects.create(label=f"undo {label}")


@step(atomic=True, undo=unwrite)
def write(label):
    Effect.objects.create(label=label)


@step(atomic=True)
async def awrite(label):
    await Effect.objects.acreate(label=label)


@step
def held(name):
    emit("held", attempt=current_job().attempt)
    gate(name)


@job
def whole(name):
    write(f"{name} first")
    data = wait_for(f"go:{name}", timeout=60)
    sleep(0.05)
    return [data, note(name), gather(ship.bind(n) for n in range(3))]


@job
async def awhole(name):
    await asyncio.gather(awrite(f"{name} first"), anote(name, 3))
    data, _ = await asyncio.gather(await_for(f"go:{name}", timeout=60), asleep(0.05))
    return [data, await anote(name), await agather(ship.bind(n) for n in range(3))]


@job
def gated(name):
    write(f"{name} first")
    held(name)
    write(f"{name} second")

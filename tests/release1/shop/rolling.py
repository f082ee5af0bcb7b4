"""The traffic of a rolling upgrade. Old and new processes both import this module."""

import itertools
import time
from datetime import date
from decimal import Decimal
from pathlib import Path

from django.db import connection

import django_leasejobs
from django_leasejobs import GiveUp, actions, batch, current_job, job, once
from django_leasejobs.models import DeadLetter, Job, Schedule

# Where the release that runs in this process is installed.
CODE = Path(django_leasejobs.__file__).parents[1].name


@job(key="{origin}:{number}", max_running=2, rate="1000/s", backoff=0.1)
def order(origin, number, day, price):
    """Fails once, and then tells what each attempt saw."""
    me = current_job()
    seen = [CODE, me.idempotency_key, repr((day, price))]
    if me.checkpoint is None:
        me.save_checkpoint(seen)
        raise ConnectionError("The first attempt fails.")
    with once(f"{origin}:{number}") as first:
        return {"code": CODE, "sound": first and me.checkpoint[1:] == seen[1:]}


@job(atomic=True)
def plain(origin):
    return {"code": CODE, "sound": connection.in_atomic_block}


@job
def closing(origin):
    return {"code": CODE, "sound": current_job().batch.done == 2}


@job
def recurring(origin):
    return {"code": CODE, "sound": current_job().occurrence is not None}


@job
def stubborn(origin, mended=False):
    if not mended:
        raise GiveUp("It needs an edit.")
    return {"code": CODE, "sound": True}


def enqueue_round(number, queue):
    with batch(on_success=closing.using(queue=queue).bind(origin=CODE)) as opened:
        call = {"origin": CODE, "number": number, "day": date(2027, 1, 1), "price": Decimal("1.10")}
        opened.add_many(order.using(queue=queue), [call])
        opened.add(plain.using(queue=queue).bind(origin=CODE))
    assert order.enqueue(**call).duplicate
    plain.using(queue=queue, delay=0.1).enqueue(origin=CODE)


def enqueue_until(stop_file, queue):
    """One process and one connection, from before the migrations until after them."""
    for number in itertools.count(1):
        enqueue_round(number, queue)
        print(f"Round {number} is stored.")
        if Path(stop_file).exists():
            return
        time.sleep(0.3)


def enqueue_every_kind(queue):
    enqueue_round(f"for {queue}", queue)
    stubborn.using(queue=queue).enqueue(origin=CODE)
    Schedule.objects.create(
        name=f"{CODE}-{queue}", handler=recurring, kwargs={"origin": CODE}, every=1, queue=queue
    )


def replay_and_stop_schedules():
    for letter in DeadLetter.objects.open():
        assert actions.replay(letter, kwargs=letter.job.kwargs | {"mended": True}) == 1
    actions.pause_schedule(Schedule.objects.all())


def outcomes():
    ours = Job.objects.filter(name__startswith=f"{__name__}.")
    return [
        {
            "kind": each.name.removeprefix(f"{__name__}."),
            "origin": each.kwargs["origin"],
            "attempts": each.attempts,
            **each.result,
        }
        for each in ours
    ]

"""Workflows for the tests of the admin, the command line and monitoring."""

from datetime import timedelta

from django_leasejobs import job
from django_leasejobs.workflows import RollBack, gather, sleep, step, wait_for
from tests.testapp.models import Effect

SECRET = "sk_live_8Zq4Tt7Lm2Xw"
THREE_DAYS = timedelta(days=3).total_seconds()


def release(result, order):
    if order == 13:
        raise OSError("The warehouse is closed.")
    Effect.objects.create(label=f"release {order}")


@step(undo=release, max_attempts=1)
def reserve(order):
    Effect.objects.create(label=f"reserve {order}")
    return {"shelf": "<b>7</b>"}


@step(max_attempts=2, backoff=60)
def charge(order):
    raise ValueError(f"Card {order} was declined.")


@step(max_attempts=1)
def pack(order):
    raise ValueError(f"No box for {order}.")


@job
def approval(order, timeout=THREE_DAYS):
    reserve(order)
    if (answer := wait_for(f"approved:{order}", timeout=timeout)) is False:
        raise RollBack("It was turned down.")
    return answer


@job
def napper(naps=1):
    for _ in range(naps):
        sleep(timedelta(days=2))
    return "awake"


@job
def declined(order):
    reserve(order)
    (charge if order % 2 == 0 else pack)(order)


@job(max_attempts=1)
def leaf(number):
    if number < 0:
        raise ValueError(number)
    return number


@job
def family(size, depth=1, delay=0):
    if depth > 1:
        return gather(family.bind(size, depth - 1, delay) for _ in range(size))
    return gather(leaf.using(delay=delay * n).bind(n) for n in range(size))


@job
def with_a_dead_child(size):
    numbers = [*range(size), -1]
    return gather([*map(leaf.bind, numbers), leaf.using(delay=3600).bind(0)])


@step
def log_in():
    return {"token": SECRET}


@step(max_attempts=1)
def call_bank(api_key):
    raise ValueError(f"The bank refused {api_key}")


@job
def banking():
    call_bank(log_in()["token"])


@step
def count(number):
    return "x" * 30_000 if number == 0 else number


@job
def long_history(length):
    for number in range(length):
        count(number)


@step(max_attempts=1)
def upload(document, api_key):
    raise ValueError(f"The bank refused {api_key}")


@job
def uploading():
    upload("x" * 30_000, SECRET)


def log_out(session):
    raise ValueError(f"The bank refused {session['token']}")


@step(undo=log_out, max_attempts=1)
def open_session():
    return {"token": SECRET, "statement": "x" * 30_000}


@job
def failing_to_log_out():
    open_session()
    raise RollBack

"""The chaos run's workflow. Each step, undo and child adds one row to its order's trail."""

import time

from django.db import connection

from django_leasejobs import job
from django_leasejobs.workflows import EventTimeout, RollBack, gather, send, sleep, step, wait_for
from tests.testapp.jobs.chaos import soon


def leave_trail(order, what, seconds=0.005):
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO trail (order_id, what) VALUES (%s, %s)", [order, what])
    time.sleep(seconds)  # So that faults find the transaction open.


def release(result, order):
    leave_trail(order, f"release {result}")


def refund(result, order):
    leave_trail(order, f"refund {result}")


@step(atomic=True, backoff=soon, undo=release)
def reserve(order):
    leave_trail(order, "reserve")
    return "stock"


@step(atomic=True, backoff=soon, undo=refund)
def charge(order):
    leave_trail(order, "charge")
    return "money"


@step(atomic=True, backoff=soon)
def note(order, what):
    leave_trail(order, what)


@job(atomic=True, backoff=soon)
def ship(order, parcel):
    leave_trail(order, f"ship {parcel}")
    return parcel


def approve_now(order, by):
    """Send the event. In the same transaction, write down whether this send was the first."""
    if send(f"approved:{order}", {"by": by}):
        with connection.cursor() as cursor:
            cursor.execute("INSERT INTO first_send VALUES (%s, %s)", [order, by])


@job(atomic=True, backoff=soon)
def approve(order, by):
    approve_now(order, by)


@job(key="{order}", backoff=soon)
def fulfil(order, patience, parcels):
    reserve(order)
    charge(order)
    try:
        approval = wait_for(f"approved:{order}", timeout=patience)
    except EventTimeout:
        raise RollBack("No one approved it.") from None
    note(order, f"approved by {approval['by']}")
    sleep(0.05)
    shipped = gather(ship.bind(order, parcel) for parcel in range(parcels))
    note(order, f"shipped {shipped}")

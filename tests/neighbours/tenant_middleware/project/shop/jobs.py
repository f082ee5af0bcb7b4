from django.core.exceptions import SynchronousOnlyOperation
from django.db import connection

from django_leasejobs import job, once
from django_leasejobs.workflows import RollBack, gather, step, wait_for

from .models import Order


@job(atomic=True, key="{number}", max_attempts=1)
def place(number, item):
    with once(number) as first:
        if first:
            Order.objects.create(item=item)
    return connection.tenant.pk


@job(max_attempts=1, priority=-1)
async def count():
    await look.aenqueue()
    try:
        look.bind()
    except SynchronousOnlyOperation:
        return await Order.objects.acount()


@job(max_attempts=1)
def look():
    return connection.schema_name


def withdraw(order, item):
    Order.objects.filter(pk=order).delete()


@step(atomic=True, undo=withdraw, max_attempts=1)
def draft(item):
    return Order.objects.create(item=item).pk


@job(key="{number}", max_attempts=1)
def review(number, item):
    draft(item)
    if not wait_for(f"approved:{number}", timeout=3600):
        raise RollBack("It was turned down.")
    return gather([look.bind()])

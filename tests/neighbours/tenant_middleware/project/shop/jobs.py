from django.core.exceptions import SynchronousOnlyOperation
from django.db import connection

from django_leasejobs import job, once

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

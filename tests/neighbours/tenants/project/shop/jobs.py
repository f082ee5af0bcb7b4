from django.db import connection
from django_tenants.utils import schema_context

from django_leasejobs import job, once

from .models import Order


@job(atomic=True, max_attempts=1)
def place(schema, item):
    with schema_context(schema), once(f"{schema}:{item}") as first:
        if first:
            Order.objects.create(item=item)
        return Order.objects.count()


@job(max_attempts=1)
def stay_in(schema, fail=False):
    connection.set_schema(schema)
    count = Order.objects.count()
    if fail:
        raise ValueError(schema)
    return count


@job(max_attempts=1)
def look():
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_schema(), to_regclass('shop_order')::text")
        return [connection.schema_name, *cursor.fetchone()]

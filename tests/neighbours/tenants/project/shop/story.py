from customers.models import Customer
from django_tenants.utils import schema_context

from . import jobs, report
from .models import Order


def begin():
    for name in ("a", "b"):
        Customer(schema_name=name).save(verbosity=0)
    for schema, item in [("a", "tea"), ("b", "jam"), ("a", "tea"), ("a", "rye")]:
        with schema_context(schema):  # As in a request to that tenant.
            jobs.place.enqueue(schema, item)
    for schema, fail in [("a", False), ("b", True)]:
        jobs.stay_in.enqueue(schema, fail)
        jobs.look.enqueue()


def end():
    orders = {}
    for schema in ("a", "b"):
        with schema_context(schema):
            orders[schema] = sorted(Order.objects.values_list("item", flat=True))
    return {"orders": orders, "jobs": report.jobs()}

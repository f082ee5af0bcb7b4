from customers.models import Customer
from django_tenants.utils import schema_context

from django_leasejobs.models import Job

from . import jobs
from .models import Order

TENANTS, ORDERS = "abc", 16


def create_tenants():
    for name in TENANTS:
        Customer(schema_name=name).save(verbosity=0)


def begin():
    Job.objects.all().delete()
    for name in TENANTS:
        with schema_context(name):
            Order.objects.all().delete()
            for number in range(ORDERS):
                jobs.announce.enqueue(Order.objects.create(pk=number, item=f"{name}{number}").pk)


def end():
    receipts = {}
    for name in TENANTS:
        with schema_context(name):
            receipts[name] = [order.receipt for order in Order.objects.order_by("pk")]
    return {
        "receipts": receipts,
        "runs": sorted({(job.state, job.attempts) for job in Job.objects.all()}),
        "loops": sorted({job.result for job in Job.objects.all() if job.result}),
    }

from customers.models import Customer
from django_tenants.utils import schema_context
from modelsearch.backends import get_search_backend

from django_leasejobs.models import DeadLetter, Job

from . import jobs
from .models import Order


def begin():
    for name in ("a", "b"):
        Customer(schema_name=name).save(verbosity=0)
    for schema, item in [("a", "green tea"), ("b", "black tea"), ("a", "a duplicate tea")]:
        with schema_context(schema):  # As in a request to that tenant.
            jobs.place.enqueue(1, item)
    with schema_context("b"):
        jobs.count.enqueue()
    with schema_context("deleted"):
        jobs.look.enqueue()
    jobs.look.enqueue()


def end():
    found = {}
    for schema in ("a", "b"):
        with schema_context(schema):
            found[schema] = [order.item for order in get_search_backend().search("tea", Order)]
    done = Job.objects.filter(state="done").order_by("name", "pk")
    return {
        "found": found,
        "done": [[job.name.split(".")[-1], job.scope, job.result] for job in done],
        "dead": [letter.error for letter in DeadLetter.objects.all()],
    }

from customers.models import Customer
from django_tenants.utils import schema_context
from modelsearch.backends import get_search_backend

from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.workflows import send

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


def ask_for_reviews():
    for schema in ("x", "y", "z"):
        Customer(schema_name=schema).save(verbosity=0)
        with schema_context(schema):
            jobs.review.enqueue(7, f"jam of {schema}")


def answer_two():
    """Each tenant has its own event of this name, so each send is the first."""
    first = []
    for schema, approved in ("x", True), ("y", False):
        with schema_context(schema):
            first.append(send("approved:7", approved))
    return first


def reviews():
    found = {}
    for job in Job.objects.filter(name=jobs.review.name):
        with schema_context(job.scope):
            found[job.scope] = [job.state, job.result, [str(o) for o in Order.objects.all()]]
    return found

from django.apps import apps
from django.test import Client

from . import jobs, report
from .models import Account


def pay():
    Account.objects.create(frozen=True)
    return Client().post("/pay").json()


def thaw():
    return Client().post("/thaw").json()


def withdraw():
    for amount in (3, 4):
        jobs.withdraw.enqueue(amount)


def decide():
    return Client().post("/decide").json()


def end():
    events = apps.get_model("shop.AccountEvent").objects.order_by("pgh_id")
    history = [
        [event.balance, event.pgh_context and event.pgh_context.metadata] for event in events
    ]
    return {"history": history, "jobs": report.jobs()}

from django.contrib.auth.models import User
from django.test import Client

from django_leasejobs import actions, batch
from django_leasejobs.models import DeadLetter, Schedule
from django_leasejobs.testing import drain

from .jobs import apply_payment, send_invoice, ship


def fill():
    """Store some of everything. Return a session's key, and the pages of rows."""
    with batch() as members:
        members.add_many(send_invoice, ({"account": n, "period": "2027-01"} for n in range(6)))
    for amount in (-5, 10, 20):
        apply_payment.enqueue(204, amount)
    workflow = ship.enqueue(1)
    drain(follow_retries=True)
    actions.pause("billing")
    job = send_invoice.using(delay=3600).enqueue(8, "2027-02")
    values = {"handler": send_invoice.name, "cron": "30 2 * * *", "args": [2, "2027-03"]}
    schedule = Schedule.objects.create(name="nightly", **values)
    letter = DeadLetter.objects.get(name=apply_payment.name)
    client = Client()
    client.force_login(User.objects.create_superuser("operator"))
    return client.cookies["sessionid"].value, [
        f"job/{job.pk}/change/",
        f"job/{job.pk}/history/",
        f"job/{workflow.pk}/change/",
        f"job/send/{workflow.pk}/",
        f"deadletter/{letter.pk}/change/",
        f"deadletter/edit/{letter.pk}/",
        f"schedule/{schedule.pk}/change/",
    ]

import pghistory
from django.db.models import F

from django_leasejobs import GiveUp, job, once

from .models import Account


@job(max_attempts=1)
def credit(payment, amount):
    with pghistory.context(payment=payment), once(payment) as first:
        if first:
            Account.objects.update(balance=F("balance") + amount)
        return first


@job(atomic=True, key="fee", max_attempts=1)
def charge_fee():
    if Account.objects.get().frozen:
        raise GiveUp("The account is frozen.")
    Account.objects.update(balance=F("balance") - 1)

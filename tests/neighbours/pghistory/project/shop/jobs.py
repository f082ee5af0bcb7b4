import pghistory
from django.db.models import F

from django_leasejobs import GiveUp, job, once
from django_leasejobs.workflows import RollBack, gather, step, wait_for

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


def give_back(result, amount):
    with pghistory.context(undo=amount):
        Account.objects.update(balance=F("balance") + amount)


@step(atomic=True, undo=give_back, max_attempts=1)
def hold(amount):
    Account.objects.update(balance=F("balance") - amount)


@job(max_attempts=1)
def withdraw(amount):
    """The context encloses the step's record, the wait and the children's enqueue."""
    with pghistory.context(withdrawal=amount):
        hold(amount)
        if not wait_for(f"approved:{amount}", timeout=3600):
            raise RollBack("It was turned down.")
        return gather([credit.bind(f"bonus {amount}", 1)])

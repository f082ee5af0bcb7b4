from django_leasejobs import job
from django_leasejobs.workflows import step, wait_for


@job(queue="billing", key="{account}:{period}", max_attempts=1)
def send_invoice(account, period):
    if account % 2:
        raise LookupError(f"Account {account} has no tax rate.")


@job(ordered_by="{account}", max_attempts=1)
def apply_payment(account, amount):
    if amount < 0:
        raise ValueError(f"The amount {amount} is negative.")


@step
def reserve(order):
    return {"shelf": 7}


@job
def ship(order):
    reserve(order)
    wait_for(f"paid:{order}")

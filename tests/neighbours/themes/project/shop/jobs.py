from django_leasejobs import job


@job(queue="billing", key="{account}:{period}", max_attempts=1)
def send_invoice(account, period):
    if account % 2:
        raise LookupError(f"Account {account} has no tax rate.")


@job(ordered_by="{account}", max_attempts=1)
def apply_payment(account, amount):
    if amount < 0:
        raise ValueError(f"The amount {amount} is negative.")

"""Monthly billing: a schedule, a batch, a limit and two callbacks. And a workflow for debts."""

from datetime import timedelta
from decimal import Decimal

from django.db.models import Sum

from django_leasejobs import GiveUp, batch, current_job, job, once, schedule
from django_leasejobs.workflows import EventTimeout, step, wait_for

from . import mailer
from .models import Account, Invoice

FINANCE = "finance@example.com"
MAILER_CONNECTIONS = 5
REMINDER = "Please pay your overdue invoice"
VAT_PERCENT = {"DE": 19, "FR": 20, "GB": 20, "NL": 21}


@job
def start_billing() -> str:
    """Bill every account, and return the period."""
    # The occurrence and not the clock, so that a late or repeated run bills the same month.
    if (occurrence := current_job().occurrence) is None:
        raise GiveUp("Billing needs an occurrence. Run the schedule monthly-billing instead.")
    period = f"{occurrence:%Y-%m}"
    accounts = Account.objects.order_by("pk").values_list("pk", flat=True)
    with batch(
        on_finish=report_problems.bind(period), on_success=report_revenue.bind(period)
    ) as invoices:
        invoices.add_many(
            send_invoice, ({"account": pk, "period": period} for pk in accounts.iterator())
        )
    return period


schedule("monthly-billing", start_billing, cron="30 2 1 * *", timezone="Europe/Berlin")


@job(
    queue="billing",
    key="{account}:{period}",
    max_running=MAILER_CONNECTIONS,
    max_attempts=3,
    backoff=0.5,
)
def send_invoice(account: int, period: str) -> None:
    """It may run twice: `once` guards the database's effect, and the idempotency key the mail."""
    customer = Account.objects.get(pk=account)
    with once(f"invoice:{account}:{period}") as first:
        if first:
            Invoice.objects.create(account=customer, period=period, amount=gross_fee(customer))
    try:
        mailer.send(
            customer.email,
            f"Your invoice for {period}",
            idempotency_key=current_job().idempotency_key,
        )
    except mailer.Rejected as error:
        raise GiveUp(str(error)) from error


def gross_fee(account: Account) -> Decimal:
    return round(Decimal(account.monthly_fee) * (100 + VAT_PERCENT[account.country]) / 100, 2)


@job(backoff=0.5)
def report_problems(period: str) -> str | None:
    counts = current_job().batch
    if counts is None or counts.done == counts.total:
        return None
    return _tell_finance(f"{period}: {counts.done} of {counts.total} sent, {counts.dead} failed")


@job(backoff=0.5)
def report_revenue(period: str) -> str:
    invoices = Invoice.objects.filter(period=period)
    total = invoices.aggregate(total=Sum("amount", default=0))["total"]
    return _tell_finance(f"{period}: {invoices.count()} invoices, EUR {total:,.2f} in all")


@job(key="{account}")
def collect_debt(account: int, patience: timedelta = timedelta(days=14)) -> str:
    """Dunning, as a workflow. While it waits for the payment, it holds no thread and no lease."""
    remind(account)
    try:
        payment = wait_for(f"paid:{account}", timeout=patience)
    except EventTimeout:
        return escalate(account)
    return f"Paid: {payment}"


@step(max_attempts=3, backoff=0.5)
def remind(account: int) -> str:
    email: str = Account.objects.get(pk=account).email
    mailer.send(email, REMINDER, idempotency_key=current_job().idempotency_key)
    return email


@step(max_attempts=3, backoff=0.5)
def escalate(account: int) -> str:
    return _tell_finance(f"{Account.objects.get(pk=account)} has not paid")


def _tell_finance(subject: str) -> str:
    mailer.send(FINANCE, subject, idempotency_key=current_job().idempotency_key)
    return subject

from typing import ClassVar

from django.db import models


class Account(models.Model):
    name = models.CharField(max_length=100)
    email = models.CharField(max_length=254)
    country = models.CharField(max_length=2, default="DE", help_text="Such as DE, FR or GB.")
    monthly_fee = models.DecimalField(max_digits=10, decimal_places=2, default=49)

    objects: ClassVar[models.Manager["Account"]] = models.Manager()

    def __str__(self) -> str:
        return str(self.name)


class Invoice(models.Model):
    """No constraint forbids a second invoice for a period, so the demo's count proves something."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="invoices")
    period = models.CharField(max_length=7)
    amount = models.DecimalField(max_digits=10, decimal_places=2, default=0)
    created_at = models.DateTimeField(auto_now_add=True)

    objects: ClassVar[models.Manager["Invoice"]] = models.Manager()

    def __str__(self) -> str:
        return f"Invoice {self.pk} for {self.period}"


class Mail(models.Model):
    """The mailer's own record of a message, as an outside service would keep it."""

    idempotency_key = models.CharField(max_length=36, unique=True)
    to = models.CharField(max_length=254, db_index=True)
    subject = models.CharField(max_length=200)
    requests = models.PositiveIntegerField(default=0)
    delivered = models.BooleanField(default=False)

    objects: ClassVar[models.Manager["Mail"]] = models.Manager()

    def __str__(self) -> str:
        return str(self.subject)

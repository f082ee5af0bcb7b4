import pghistory
from django.db import models


@pghistory.track(pghistory.UpdateEvent())
class Account(models.Model):
    balance = models.IntegerField(default=0)
    frozen = models.BooleanField(default=False)

    def __str__(self):
        return str(self.pk)

from django.db import models


class Effect(models.Model):
    """Something a handler did. Nothing is unique, so that a repeat shows as a second row."""

    label = models.TextField()
    job_id = models.BigIntegerField(null=True)

    def __str__(self):
        return self.label

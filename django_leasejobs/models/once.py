"""The keys that `once` has used."""

from django.db import models
from django.db.models import Q

from .base import PinnedModel, partial_index, unique
from .fields import InstantField


class Once(PinnedModel):
    """A key whose `once` block has committed."""

    key = models.TextField()
    created_at = InstantField()
    expires_at = InstantField(null=True)

    class Meta(PinnedModel.Meta):
        db_table = "leasejobs_once"
        default_permissions = ()
        indexes = (
            partial_index("leasejobs_once_expiry", Q(expires_at__isnull=False), "expires_at"),
        )
        constraints = (unique("leasejobs_once_key", "key"),)

    def __str__(self) -> str:
        return self.key

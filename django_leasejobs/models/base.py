"""Pin every model to the jobs database, so that no router can send a read to a replica."""

from typing import Any, ClassVar, Self, TypeVar

from django.db import models

from django_leasejobs import conf

_M = TypeVar("_M", bound=models.Model)

# Options for a foreign key that has no database constraint and no index of its own.
UNENFORCED: dict[str, Any] = {"db_constraint": False, "db_index": False}


def partial_index(name: str, condition: models.Q, *columns: Any) -> models.Index:
    return models.Index(*columns, condition=condition, name=name)


def unique(name: str, *fields: str, condition: models.Q | None = None) -> models.UniqueConstraint:
    return models.UniqueConstraint(fields=list(fields), condition=condition, name=name)


def loose_key(to: Any, label: Any, related_name: str = "+", **options: Any) -> Any:
    """An optional foreign key whose row may have been pruned."""
    options |= {"null": True, "verbose_name": label, "related_name": related_name}
    return models.ForeignKey(to, models.DO_NOTHING, **options, **UNENFORCED)


class PinnedManager(models.Manager[_M]):
    def get_queryset(self) -> models.QuerySet[_M]:
        return super().get_queryset().using(self._db or conf.alias())


class PinnedModel(models.Model):
    id = models.BigAutoField(primary_key=True)

    objects: ClassVar[PinnedManager[Self]] = PinnedManager()

    class Meta:
        abstract = True
        base_manager_name = "objects"

    def save(self, **kwargs: Any) -> None:
        kwargs["using"] = kwargs.get("using") or conf.alias()
        super().save(**kwargs)

    def delete(self, using: Any = None, keep_parents: bool = False) -> tuple[int, dict[str, int]]:
        return super().delete(using or conf.alias(), keep_parents)

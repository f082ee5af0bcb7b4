"""Naming a few rows in a sentence."""

from typing import Any

from django.db.models import QuerySet

_MAX_NAMED = 5


def named_ids(rows: QuerySet[Any]) -> tuple[int, str]:
    """A count that is enough to choose a plural, and a text such as "#1, #2, …"."""
    ids = list(rows.order_by("pk").values_list("pk", flat=True)[: _MAX_NAMED + 1])
    listed = ", ".join(f"#{pk}" for pk in ids[:_MAX_NAMED])
    return len(ids), f"{listed}, …" if len(ids) > _MAX_NAMED else listed

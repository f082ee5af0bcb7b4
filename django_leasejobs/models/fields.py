"""Model fields that behave the same on both databases, whatever the project's settings."""

from datetime import UTC, date, datetime, time
from datetime import timezone as fixed_zone
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core.exceptions import FieldError
from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.fields.json import KeyTransform
from django.db.models.functions import Cast
from django.utils import timezone

from django_leasejobs.values import payloads
from django_leasejobs.values.durations import sqlite_instant

if TYPE_CHECKING:
    _DateTimeField = models.DateTimeField[Any, Any]
    _Field = models.Field[Any, Any]
    _TextField = models.TextField[Any, Any]
else:
    _DateTimeField, _Field, _TextField = models.DateTimeField, models.Field, models.TextField


class InstantField(_DateTimeField):
    """A datetime that is always aware, since local time is ambiguous when clocks go back.

    With USE_TZ off, a naive value is read as TIME_ZONE, and values are returned with its offset.
    """

    def get_prep_value(self, value: Any) -> Any:
        if isinstance(value, datetime) and not settings.USE_TZ and timezone.is_naive(value):
            value = timezone.make_aware(value, timezone.get_default_timezone())
        return super().get_prep_value(value)

    def get_db_prep_value(
        self, value: Any, connection: BaseDatabaseWrapper, prepared: bool = False
    ) -> Any:
        value = value if prepared else self.get_prep_value(value)
        if connection.vendor == "sqlite" and isinstance(value, datetime):
            return sqlite_instant(value)
        return value

    def select_format(self, compiler: Any, sql: str, params: Any) -> tuple[str, Any]:
        if compiler.connection.vendor == "postgresql" and not compiler.query.subquery:
            return f"({sql}) AT TIME ZONE 'UTC'", params
        return sql, params

    def from_db_value(self, value: datetime | None, *unused: object) -> datetime | None:
        return value and aware(value if value.tzinfo else value.replace(tzinfo=UTC))


def aware(value: datetime) -> datetime:
    """Convert a datetime to the time zone in which InstantField returns it."""
    if settings.USE_TZ:
        return value
    offset = value.astimezone(timezone.get_default_timezone()).utcoffset()
    return value.astimezone(fixed_zone(offset)) if offset else value


class PayloadField(_Field):
    """Arguments or a result, stored as text because jsonb reorders keys and rewrites numbers.

    Keys can still be looked up, as in `kwargs__account=4`.
    """

    empty_strings_allowed = False

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else payloads.encode(value)

    def from_db_value(self, value: str | None, *unused: object) -> Any:
        try:
            return None if value is None else payloads.decode(value)
        except ValueError:
            # A later release or a person wrote this value. The row must still load.
            return value

    def value_from_object(self, obj: models.Model) -> Any:
        # Serializers write these types without `value_to_string`, and would lose the type.
        value = getattr(obj, self.attname)
        return self.get_prep_value(value) if isinstance(value, Decimal | date | time) else value

    def value_to_string(self, obj: models.Model) -> Any:
        return self.get_prep_value(getattr(obj, self.attname))

    def to_python(self, value: Any) -> Any:
        return self.from_db_value(value) if isinstance(value, str) else value

    def get_lookup(self, lookup_name: str) -> Any:
        if lookup_name in {"contains", "contained_by", "has_key", "has_keys", "has_any_keys"}:
            raise FieldError(
                f"{self.name} is stored as text and has no {lookup_name} lookup. "
                "Look up one key, as in kwargs__account=4, or search with icontains."
            )
        return super().get_lookup(lookup_name)

    def get_transform(self, lookup_name: str) -> Any:
        return lambda column: KeyTransform(lookup_name, Cast(column, models.JSONField()))


class BytewiseTextField(_TextField):
    """Text that the database sorts as Python does, whatever its collation."""

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return 'text COLLATE "C"' if connection.vendor == "postgresql" else "text"

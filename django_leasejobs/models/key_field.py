"""A key that is stored with its scope, and is read and looked up as the project wrote it."""

from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.models.lookups import Exact

from django_leasejobs import conf
from django_leasejobs.values.scopes import SEPARATOR, unscoped

if TYPE_CHECKING:
    _TextField = models.TextField[Any, Any]
else:
    _TextField = models.TextField


class _ScopedKey(str):
    """A key without its scope. It remembers what is stored, for `save` and `dumpdata`."""

    stored: str


class _WithoutScope(models.Func):
    template = f"""CASE WHEN substr(%(expressions)s, 1, 1) = '{SEPARATOR}'
        THEN substr(%(expressions)s, %(find)s(substr(%(expressions)s, 2), '{SEPARATOR}') + 2)
        ELSE %(expressions)s END"""
    output_field = models.TextField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, find="strpos")

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, find="instr")


class KeyField(_TextField):
    """A lookup finds the key in every scope. `key__stored` takes the stored form, and an index."""

    def deconstruct(self) -> Any:
        name, _, args, kwargs = super().deconstruct()
        return name, "django.db.models.TextField", args, kwargs

    def from_db_value(self, value: str | None, *unused: object) -> str | None:
        return read_key(value)

    def get_db_prep_save(self, value: Any, connection: Any) -> Any:
        return super().get_db_prep_save(_stored(value), connection)

    def value_to_string(self, obj: models.Model) -> Any:
        return _stored(self.value_from_object(obj))

    def get_lookup(self, lookup_name: str) -> Any:
        if lookup_name == "stored":
            return Exact
        lookup = super().get_lookup(lookup_name)
        if lookup is None or lookup_name == "isnull" or not conf.config().middleware:
            return lookup
        return lambda column, value: lookup(_WithoutScope(column), value)


def read_key(stored: str | None) -> str | None:
    if stored is None or not stored.startswith(SEPARATOR):
        return stored
    key = _ScopedKey(unscoped(stored)[1])
    key.stored = stored
    return key


def _stored(value: object) -> object:
    return value.stored if isinstance(value, _ScopedKey) else value

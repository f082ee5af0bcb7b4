"""Giving a child the coordinator's settings, though they are random or their file has changed."""

import datetime
import decimal
import pathlib
import uuid
import warnings
from contextlib import suppress
from copy import deepcopy
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

_PLAIN = {type(None), bool, int, float, str, bytes, decimal.Decimal, pathlib.PosixPath, uuid.UUID}
_PLAIN |= {datetime.date, datetime.timedelta}
# These have taken effect before any app is loaded.
_ALREADY_USED = {"INSTALLED_APPS", "LOGGING", "LOGGING_CONFIG"}


def read() -> dict[str, Any]:
    """The project's settings that are plain data. A child makes the other objects for itself."""
    values = {}
    with warnings.catch_warnings(action="ignore"):  # Reading a deprecated setting warns.
        for name in set(dir(settings)) - _ALREADY_USED:
            if name.isupper() and settings.is_overridden(name):  # type: ignore[misc]
                with suppress(ImproperlyConfigured):  # SECRET_KEY is empty.
                    values[name] = getattr(settings, name)
    return _plain_part(values)


def apply(values: dict[str, Any]) -> None:
    """Set what `read` returned. Settings and keys that only newer code has are kept."""
    own = read()
    with warnings.catch_warnings(action="ignore"):
        for name, value in values.items():
            if name not in own or own[name] != value:
                setattr(
                    settings, name, _merge(getattr(settings, name) if name in own else None, value)
                )


def _merge(own: object, value: object) -> object:
    if not (type(own) is dict and type(value) is dict):
        return value
    # In place, since Django may already hold this dict.
    own.update({key: _merge(own.get(key), item) for key, item in value.items()})
    return own


def _plain_part(values: dict[Any, Any], depth: int = 0) -> dict[Any, Any]:
    part = {}
    for key, value in values.items():
        if _is_plain(key) and type(value) is dict and depth < 10:
            part[key] = _plain_part(value, depth + 1)
        elif _is_plain(key) and _is_plain(value):
            part[key] = deepcopy(value)
    return part


def _is_plain(value: Any, depth: int = 0) -> bool:
    if type(value) in {list, tuple, set, frozenset, dict} and depth < 10:
        items = value.items() if type(value) is dict else value
        return all(_is_plain(item, depth + 1) for item in items)
    return type(value) in _PLAIN

"""The plain value inside a subclass or a proxy, whatever methods the class overrides."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID


def _clock(value: datetime | time) -> tuple[Any, ...]:
    return value.hour, value.minute, value.second, value.microsecond, value.tzinfo


def _datetime(value: datetime) -> object:
    if value != value:  # Such as pandas' NaT, which is no time at all.
        return None
    return datetime(value.year, value.month, value.day, *_clock(value), fold=value.fold)  # noqa: DTZ001


# Each type, one of its methods, and how to copy an instance of a subclass into the type itself.
_TYPES: list[tuple[type, str, Callable[[Any], object]]] = [
    (str, "upper", str.__str__),
    (bool, "bit_length", bool),
    (int, "bit_length", int.__int__),
    (float, "hex", float.__float__),
    (datetime, "isoformat", _datetime),
    (date, "isoformat", lambda value: date(value.year, value.month, value.day)),
    (time, "isoformat", lambda value: time(*_clock(value), fold=value.fold)),
    (timedelta, "total_seconds", timedelta.__pos__),
    (Decimal, "is_finite", Decimal),
    (UUID, "__setstate__", lambda value: UUID(int=value.int)),
]


def plain_scalar(value: object) -> object:
    """Return a string, number, date, time, duration or UUID as exactly that type, or else None."""
    for kind, method, copy in _TYPES:
        if isinstance(value, kind):
            real = behind_proxy(value, kind, method)
            return None if real is None else copy(real)
    return None


def behind_proxy(value: object, kind: type, method: str) -> Any:
    """The real `kind` that `value` is or stands for, or None if it only claims to be one."""
    if not issubclass(type(value), kind):
        # Every proxy hands out the methods of its target, and a method knows its object.
        value = getattr(getattr(value, method, None), "__self__", None)
    return value if issubclass(type(value), kind) else None

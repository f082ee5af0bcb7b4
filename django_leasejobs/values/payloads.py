"""Encode arguments, results and checkpoints as JSON that decodes to the same values.

A type that JSON lacks is written like {"$type": "date", "value": "2027-01-31"}.
"""

import json
import math
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from django.db.models import Model, QuerySet
from django.utils.datastructures import MultiValueDict
from django.utils.functional import Promise

from .text import unstorable_character

DEEPEST = 100
_POSTGRES_LIMIT = 2**30  # For values that were already checked against MAX_PAYLOAD.
_TAG = "$type"
_LARGEST_INT = 10**4000  # Python refuses to parse much more.

_write = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_read = json.JSONDecoder().raw_decode


class Unstorable(ValueError):
    """A value cannot be stored. `path` leads to it through lists and dicts."""

    def __init__(self, problem: str, *, whole: bool = False) -> None:
        super().__init__(problem)
        self.path: list[int | str] = []
        self._whole = whole

    def within(self, step: int | str) -> None:
        if self._whole:
            self.path.clear()
        self.path.insert(0, step)

    def about(self, subject: str, skip: int = 0) -> str:
        """The full error message, in which the value is called `subject`."""
        return subject + "".join(f"[{step!r:.60}]" for step in self.path[skip:]) + f" {self}"


def encode(value: object, limit: int = _POSTGRES_LIMIT) -> str:
    """Return `value` as at most `limit` bytes of text, or raise Unstorable."""
    text = _write(_Converter(limit).plain(value, DEEPEST))
    if len(text) > limit // 4 and len(text.encode()) > limit:
        raise too_large(limit)
    return text


def decode(text: str) -> Any:
    """Return what `encode` was given, or raise ValueError."""
    if _TAG not in text:
        return _read(text)[0]
    return json.loads(text, object_hook=_decode_tagged)


def too_large(limit: int) -> Unstorable:
    return Unstorable(
        f"passes the limit of {limit:,} bytes. Store the data elsewhere and pass a reference, "
        "or raise LEASEJOBS['MAX_PAYLOAD'].",
        whole=True,
    )


class _Converter:
    """Converts a value to plain JSON types, and stops as soon as it is sure to be too large."""

    __slots__ = ("left", "limit")

    def __init__(self, limit: int) -> None:
        self.left = self.limit = limit

    def plain(self, value: object, depth: int) -> object:
        self.left -= len(value) + 1 if isinstance(value, str) else 1
        if self.left < 0:
            raise too_large(self.limit)
        if isinstance(value, str):
            if problem := unstorable_character(value):
                raise Unstorable(f"contains {problem}, which cannot be stored.")
            return value
        if isinstance(value, int):
            if abs(value) > _LARGEST_INT:
                raise Unstorable("has more than 4,000 digits. Pass it as a string.")
            return value
        if value is None:
            return None
        if isinstance(value, dict) and not isinstance(value, MultiValueDict):
            return self._dict(value, depth)
        if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
            return self._list(value, depth)
        if isinstance(value, float):
            if not math.isfinite(value):
                raise Unstorable(f"is {value}, which JSON lacks. Pass None or a string.")
            return value
        return _tagged(value)

    def _list(self, items: list[Any] | tuple[Any, ...], depth: int) -> list[object]:
        plain: list[object] = []
        try:
            for item in items:
                plain.append(self.plain(item, depth - 1 or _too_deep()))
        except Unstorable as error:
            error.within(len(plain))
            raise
        return plain

    def _dict(self, items: dict[Any, Any], depth: int) -> dict[str, object]:
        plain = {}
        for key, item in items.items():
            if not isinstance(key, str):
                raise Unstorable(f"has the key {key!r:.60}, but keys must be strings.")
            try:
                self.plain(key, depth)
                plain[key] = self.plain(item, depth - 1 or _too_deep())
            except Unstorable as error:
                error.within(key)
                raise
        return {_TAG: "dict", "value": list(plain.items())} if _TAG in plain else plain


def _too_deep() -> int:
    raise Unstorable(f"contains itself, or is nested more than {DEEPEST} deep.", whole=True)


def _tagged(value: object) -> dict[str, object]:
    if isinstance(value, datetime | time):
        tagged: dict[str, object] = {
            _TAG: "datetime" if isinstance(value, datetime) else "time",
            "value": value.isoformat(),
        }
        if isinstance(value.tzinfo, ZoneInfo) and value.tzinfo.key:
            tagged["zone"] = value.tzinfo.key
        if value.fold:
            tagged["fold"] = 1
        return tagged
    if isinstance(value, date):
        return {_TAG: "date", "value": value.isoformat()}
    if isinstance(value, timedelta):
        return {_TAG: "timedelta", "value": [value.days, value.seconds, value.microseconds]}
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise Unstorable(f"is {value}, which is not a number. Pass None or a string.")
        return {_TAG: "decimal", "value": str(value)}
    if isinstance(value, UUID):
        return {_TAG: "uuid", "value": str(value)}
    raise _unsupported_type(value)


_ADVICE: list[tuple[Any, str]] = [
    (Model, "Pass its primary key."),
    (QuerySet, "Pass a list of primary keys."),
    (set | frozenset | range, "Pass a list."),
    (bytes | bytearray | memoryview, "Decode it, or pass it as base64."),
    (Promise, "Pass str() of it."),
    (object, "Pass JSON, or a datetime, date, time, timedelta, Decimal or UUID."),
]


def _unsupported_type(value: object) -> Unstorable:
    kind = "lazy string" if isinstance(value, Promise) else value.__class__.__name__
    article = "an" if kind[0] in "AEIOaeio" else "a"
    fix = next(advice for types, advice in _ADVICE if isinstance(value, types))
    return Unstorable(f"is {article} {kind}, which cannot be stored. {fix}")


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timedelta": lambda parts: timedelta(*parts),
    "decimal": Decimal,
    "uuid": UUID,
    "dict": dict,
}


def _decode_tagged(tagged: dict[str, Any]) -> Any:
    if _TAG not in tagged:
        return tagged
    try:
        value = _DECODERS[tagged[_TAG]](tagged["value"])
        if "zone" in tagged:
            value = value.replace(tzinfo=ZoneInfo(tagged["zone"]))
        return value.replace(fold=1) if tagged.get("fold") else value
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
        known = ", ".join(_DECODERS)
        raise ValueError(f"{tagged!r:.100} is not a readable {known}.") from error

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

from .json_size import least_digits
from .plain import behind_proxy, plain_scalar
from .text import shown, unstorable_character

DEEPEST = 100
JSON_SCALARS: frozenset[type] = frozenset({str, int, float, bool, type(None)})
_TAGGED_TYPES: frozenset[type] = frozenset({datetime, date, time, timedelta, Decimal, UUID})
_POSTGRES_LIMIT = 2**30  # For values that were already checked against MAX_PAYLOAD.
_TAG = "$type"
# Release 1 cannot decode this type. The dict keeps its own keys, so lookups still work.
_RELEASE_2 = "v2"
RELEASE_2_MARK = f'{{"{_TAG}":"{_RELEASE_2}'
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
        return subject + "".join(f"[{shown(step)}]" for step in self.path[skip:]) + f" {self}"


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


def for_release_2(kwargs: str) -> str:
    """Mark a job's encoded kwargs so that a worker of release 1 leaves the job alone.

    They decode to the same value as before.
    """
    if needs_release_2(kwargs):
        return kwargs
    if kwargs.startswith(escaped := f'{{"{_TAG}":"dict"'):
        return f'{{"{_TAG}":"{_RELEASE_2}dict"{kwargs.removeprefix(escaped)}'
    return f'{{"{_TAG}":"{_RELEASE_2}"{"" if kwargs == "{}" else ","}{kwargs[1:]}'


def unmarked(kwargs: str) -> str:
    """The text that `for_release_2` was given."""
    if not needs_release_2(kwargs):
        return kwargs
    rest = kwargs.removeprefix(RELEASE_2_MARK)
    return f'{{"{_TAG}":"{rest}' if rest.startswith("dict") else "{" + rest[1:].removeprefix(",")


def needs_release_2(kwargs: str) -> bool:
    return kwargs.startswith(RELEASE_2_MARK)


def too_large(limit: int) -> Unstorable:
    return Unstorable(
        f"passes the limit of {limit:,} bytes. Store the data elsewhere and pass a reference, "
        "or raise LEASEJOBS['MAX_PAYLOAD'].",
        whole=True,
    )


class _Converter:
    """Converts a value to plain JSON types, and stops as soon as it is sure to be too large.

    Each value is charged the least that it and its comma can take, every time that it appears.
    """

    __slots__ = ("converted", "left", "limit")

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.left = limit + 1  # No comma follows the outermost value.
        # By id and depth: a container's plain form, its charge, and itself, which keeps the id.
        self.converted: dict[tuple[int, int], tuple[object, int, object]] = {}

    def plain(self, value: Any, depth: int) -> object:
        kind = type(value)
        if kind is str:
            self.left -= len(value) + 3
        elif kind is int:
            if not -_LARGEST_INT <= value <= _LARGEST_INT:
                raise Unstorable("has more than 4,000 digits. Pass it as a string.")
            self.left -= least_digits(value) + 1
        elif kind is dict or kind is list or kind is tuple:
            return self._container(value, depth)
        elif kind in JSON_SCALARS:
            self.left -= 4
        else:
            return self._other(value, depth)
        if self.left < 0:
            raise too_large(self.limit)
        if kind is str:
            if problem := unstorable_character(value):
                raise Unstorable(f"contains {problem}, which cannot be stored.")
        elif kind is float and not math.isfinite(value):
            raise Unstorable(f"is {value}, which JSON lacks. Pass None or a string.")
        return value

    def _other(self, value: object, depth: int) -> object:
        """Convert a type that JSON lacks, a subclass or a proxy."""
        scalar = value if type(value) in _TAGGED_TYPES else plain_scalar(value)
        if scalar is not None:
            if type(scalar) in JSON_SCALARS:
                return self.plain(scalar, depth)
            tagged = _tagged(scalar)
            self._charge(len(str(tagged["value"])) + len('{"$type":"date","value":}'))
            return tagged
        if isinstance(value, dict) and not isinstance(value, MultiValueDict):
            if (items := behind_proxy(value, dict, "items")) is not None:
                return self._container(items, depth)
        elif isinstance(value, list | tuple) and not hasattr(value, "_fields"):
            kind = list if isinstance(value, list) else tuple
            if (items := behind_proxy(value, kind, "index")) is not None:
                return self._container(items, depth)
        raise _unsupported_type(value)

    def _container(self, items: Any, depth: int) -> object:
        """Convert a dict, list or tuple only once, since shared references can multiply it."""
        if known := self.converted.get(identity := (id(items), depth)):
            self._charge(known[1])
            return known[0]
        before = self.left
        self._charge(2)
        plain = self._dict(items, depth) if isinstance(items, dict) else self._list(items, depth)
        self.converted[identity] = plain, before - self.left, items
        return plain

    def _charge(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise too_large(self.limit)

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
        for given, item in items.items():
            key = given if type(given) is str else plain_scalar(given)
            if not isinstance(key, str):
                raise Unstorable(f"has the key {shown(given)}, but keys must be strings.")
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
            raise Unstorable(f"is {value!s:.20}, which is not a number. Pass None or a string.")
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
    # A proxy is called by its target's class, unless it only claims to be a storable type.
    claims = isinstance(value, (*JSON_SCALARS, *_TAGGED_TYPES, list, tuple, dict))
    cls = type(value) if claims else value.__class__
    kind = "lazy string" if isinstance(value, Promise) else cls.__name__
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
    f"{_RELEASE_2}dict": dict,
}


def _decode_tagged(tagged: dict[str, Any]) -> Any:
    if _TAG not in tagged:
        return tagged
    if tagged[_TAG] == _RELEASE_2:
        del tagged[_TAG]
        return tagged
    try:
        value = _DECODERS[tagged[_TAG]](tagged["value"])
        if "zone" in tagged:
            value = value.replace(tzinfo=ZoneInfo(tagged["zone"]))
        return value.replace(fold=1) if tagged.get("fold") else value
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
        known = ", ".join(name for name in _DECODERS if not name.startswith(_RELEASE_2))
        raise ValueError(f"{tagged!r:.100} is not a readable {known}.") from error
